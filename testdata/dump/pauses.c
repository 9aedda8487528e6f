/* Preloaded into any program, it adds a thread that answers each byte of standard input, on standard
 * error, with the longest time in microseconds for which it has not run since the byte before. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static long microseconds(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

static void *watch(void *unused)
{
	for (long last = microseconds(), longest = 0;;) {
		usleep(100);
		long now = microseconds();
		longest = now - last > longest ? now - last : longest;
		last = now;
		char asked;
		if (poll(&(struct pollfd){.events = POLLIN}, 1, 0) > 0 && read(0, &asked, 1) == 1) {
			dprintf(2, "%ld\n", longest);
			longest = 0;
		}
	}
}

__attribute__((constructor)) static void start(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, watch, NULL);
}
