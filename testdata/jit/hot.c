// For LLVM's JIT: spins in a known chain, with an inlined leaf, for the given number of seconds.
#include <stdlib.h>
#include <time.h>

static volatile int sink;

static inline __attribute__((always_inline)) void leaf(void) {
    for (int i = 0; i < 100000; i++) sink += i;
}

__attribute__((noinline)) void inner(void) { leaf(); }
__attribute__((noinline)) void outer(void) { inner(), sink++; }

int main(int argc, char **argv) {
    for (clock_t end = clock() + atof(argv[argc - 1]) * CLOCKS_PER_SEC; clock() < end;) outer();
}
