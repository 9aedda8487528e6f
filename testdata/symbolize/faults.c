/* Commits the fault that its argument names, inside inlined code. */
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INLINE static inline __attribute__((always_inline))
#define KEEP __attribute__((noinline))

int counter;
static int turn;
void *volatile lost;

INLINE void poke(volatile int *p) { *p += 1; } /* in poke */
INLINE void prod(volatile int *p) { poke(p); } /* in prod */
KEEP void touch(volatile int *p) { prod(p); }  /* in touch */

KEEP static void *racer(void *unused)
{
	touch(&counter);
	__atomic_store_n(&turn, 1, __ATOMIC_RELAXED);
	return unused;
}

INLINE void report(int fd)
{
	void *pcs[16];
	backtrace_symbols_fd(pcs, backtrace(pcs, 16), fd); /* in report */
}

KEEP void handler(int signal)
{
	report(2); /* in handler */
	_exit(1);
}

INLINE void *grab(void) { return malloc(4); } /* in grab */

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "race")) {
		pthread_t thread;
		pthread_create(&thread, 0, racer, 0);
		while (!__atomic_load_n(&turn, __ATOMIC_RELAXED))
			usleep(1000);
		usleep(10000);
		touch(&counter);
		pthread_join(thread, 0);
	} else if (!strcmp(argv[1], "overflow")) {
		touch((int *)grab() + 1);
	} else if (!strcmp(argv[1], "signed")) {
		counter = 0x7fffffff;
		touch(&counter);
	} else if (!strcmp(argv[1], "leak")) {
		for (int i = 0; i < 100; i++)
			lost = grab();
	} else if (!strcmp(argv[1], "crash")) {
		signal(SIGSEGV, handler);
		touch(lost);
	} else {
		for (unsigned i = 0; i < 50000000; i++)
			prod(&counter), prod(&counter), prod(&counter);
	}
	return counter == -1;
}
