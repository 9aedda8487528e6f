// pick reaches rest by a way that its instructions do not show. The way that they do show is never taken.
#include <unistd.h>

#define KEEP __attribute__((noipa))

int rest(int x), pick(int x);

#if defined(INTERPOSER)
KEEP int pick(int x) { return rest(x + 2); }
#elif !defined(USER)
static volatile int sink;

KEEP int rest(int x) {
    write(1, "ready\n", 6);
    pause();
    return sink + x;
}

KEEP static int never(int x) {
    sink = 7;
    return rest(x + 1);
}

#if defined(LIBRARY)
KEEP int pick(int x) { return never(x); }
#elif defined(IFUNC)
static void *choose(void) { return rest; }
int chosen(int) __attribute__((ifunc("choose")));
KEEP int pick(int x) { return x > 5 ? never(x) : chosen(x); }
#else
int (*volatile pointer)(int) = rest;
KEEP int pick(int x) { return x > 5 ? never(x) : pointer(x); }
#endif
#endif

#if !defined(LIBRARY) && !defined(INTERPOSER)
int main(int argc, char **argv) { return pick(argc) + 1; }
#endif
