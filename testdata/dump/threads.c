/* Starts as many waiting threads as its second argument says, in the way that its first names. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static volatile long sink, received;

static inline __attribute__((always_inline)) void acquire(void) { pthread_mutex_lock(&held); }

KEEP static void descend(long depth)
{
	if (depth > 0)
		descend(depth - 1);
	else
		acquire();
	sink++;
}

KEEP static void *worker(void *depth)
{
	descend((long)depth);
	return NULL;
}

/* A parent waits for its vfork child in a sleep that only a fatal signal ends. */
KEEP static void *stuck(void *unused)
{
	if (vfork() == 0) {
		while (getppid() > 1 && access("/proc/self", F_OK) == 0 && ++sink < 3000)
			usleep(10000);
		_exit(0);
	}
	return unused;
}

static void count(int signal) { received++; }

KEEP static void keep_waking(void)
{
	puts("ready");
	for (;;)
		usleep(100);
}

/* Sends itself signals for ever, and ends if one does not arrive. */
KEEP static void signal_itself(void)
{
	signal(SIGRTMIN, count);
	puts("ready");
	for (long sent = 1; raise(SIGRTMIN) == 0 && received == sent; sent++)
		;
	exit(1);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	setvbuf(stdout, NULL, _IOLBF, 0);
	pthread_mutex_lock(&held);
	for (long i = 0; i < atol(argv[2]); i++)
		pthread_create(&thread, NULL, worker, (void *)(i % 4 * 5));
	if (!strcmp(argv[1], "stuck"))
		pthread_create(&thread, NULL, stuck, NULL);
	if (!strcmp(argv[1], "signals"))
		signal_itself();
	keep_waking();
}
