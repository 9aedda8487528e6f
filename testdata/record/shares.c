/* Threads that use the CPU in different ways. At the end it prints how many microseconds the kernel has
 * charged to each. Nearly all of that is in the function of that name.
 * usage: shares SECONDS */
#include "../cases/spin.h"
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static volatile int done;

KEEP static void burn(int rounds)
{
	for (volatile int i = 0; i < rounds; i++)
		;
}

static long used(void)
{
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

/* Reading the CPU clock is where the scheduler notices that a turn is over. */
KEEP static void *steady(void *unused)
{
	for (; !done; used())
		burn(200000);
	printf("steady %ld\n", used());
	return unused;
}

KEEP static void *bursty(void *unused)
{
	for (; !done; usleep(2000))
		burn(600000);
	printf("bursty %ld\n", used());
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t first, second;

	pthread_create(&first, NULL, steady, NULL);
	pthread_create(&second, NULL, bursty, NULL);
	usleep(seconds_from(argc, argv) * 1e6);
	done = 1;
	return pthread_join(first, NULL) || pthread_join(second, NULL);
}
