/* Spins with 8 KiB of live stack, and prints the median length of its interruptions in nanoseconds. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { COUNT = 20000, SHORTEST = 1000 };
static long gaps[COUNT];

static long now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000 + t.tv_nsec;
}

static int ascending(const void *a, const void *b) { return (*(long *)a > *(long *)b) - (*(long *)a < *(long *)b); }

int main(void)
{
	volatile char ballast[7 << 10] = {0};
	for (long count = 0, last = now(); count < COUNT;) {
		long next = now();
		if (next - last > SHORTEST)
			gaps[count++] = next - last;
		last = next;
	}
	qsort(gaps, COUNT, sizeof *gaps, ascending);
	printf("%ld\n", gaps[COUNT / 2]);
	return ballast[0];
}
