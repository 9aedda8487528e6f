// Two threads that call and return for ever, with a timer's signals on top.
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

static volatile long sink;

__attribute__((noinline)) static long recurse(long n) { return n ? recurse(n - 1) ^ sink : 0; }

static void tick(int signal) { sink += signal; }

static void *spin(void *unused)
{
	for (;;)
		sink += recurse(sink & 3) + 1;
	return unused;
}

int main(void)
{
	pthread_t thread;
	signal(SIGALRM, tick);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
	pthread_create(&thread, NULL, spin, NULL);
	spin(NULL);
}
