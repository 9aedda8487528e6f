/* What most cases share: a function that burns time in one place. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noipa))

static volatile unsigned long sink;

static inline double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

static inline double seconds_from(int argc, char **argv)
{
	return argc > 1 ? atof(argv[argc - 1]) : 1;
}

KEEP __attribute__((unused)) static void spin(double seconds)
{
	double end = now() + seconds;
	do {
		for (int i = 0; i < 500000; i++)
			sink++;
	} while (now() < end);
}
