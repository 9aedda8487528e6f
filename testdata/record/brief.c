/* Spends about half of its CPU time in threads, or processes, that each run for 0.75 ms. It prints how
 * many microseconds the kernel charged to those, and to the long one.
 * usage: brief threads|processes COUNT */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

static volatile unsigned long sink;
static long *brief_total;

static long used(void)
{
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

KEEP static long burn(long microseconds)
{
	long start = used(), took;
	while ((took = used() - start) < microseconds)
		for (int i = 0; i < 20000; i++)
			sink++;
	return took;
}

KEEP static void *brief_work(void *unused)
{
	*brief_total += burn(750);
	return unused;
}

KEEP static long long_work(void)
{
	return burn(60000);
}

int main(int argc, char **argv)
{
	long long_total = 0;

	brief_total = mmap(NULL, sizeof *brief_total, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; argc == 3 && i < atoi(argv[2]); i++) {
		pthread_t thread;
		if (i % 100 == 0)
			long_total += long_work();
		if (!strcmp(argv[1], "threads")) {
			if (pthread_create(&thread, NULL, brief_work, NULL) || pthread_join(thread, NULL))
				return 1;
		} else if (fork() == 0) {
			used(); /* its first call in a process takes page faults */
			brief_work(NULL);
			_exit(0);
		} else if (wait(NULL) < 0) {
			return 1;
		}
	}
	printf("%ld %ld\n", *brief_total, long_total);
	return 0;
}
