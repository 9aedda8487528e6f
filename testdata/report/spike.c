// Usage: spike SECONDS. It is busy with steady() all along, but for 200 ms in the middle, and prints when those began.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile unsigned sink;

static double now(clockid_t clock)
{
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

__attribute__((noinline)) static void steady(void)
{
	for (int i = 0; i < 100000; i++)
		sink += i;
}

__attribute__((noinline)) static void spike(void)
{
	for (int i = 0; i < 100000; i++)
		sink ^= i;
}

int main(int argc, char **argv)
{
	double start = now(CLOCK_MONOTONIC), seconds = argc > 1 ? atof(argv[1]) : 10;
	while (now(CLOCK_MONOTONIC) < start + seconds / 2)
		steady();
	double began = now(CLOCK_MONOTONIC), day = now(CLOCK_REALTIME);
	while (now(CLOCK_MONOTONIC) < began + 0.2)
		spike();
	while (now(CLOCK_MONOTONIC) < start + seconds)
		steady();
	printf("%.6f\n", day);
	return 0;
}
