// Usage: work ROWS_MS INDEX_MS. It spends that much CPU time in each of two functions, however fast the machine is.
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink = 1;

static double spent(void)
{
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

static inline __attribute__((always_inline)) void mix(void)
{
	for (int i = 0; i < 20000; i++)
		sink += i;
}

__attribute__((noinline)) static void helper(void)
{
	for (int i = 0; i < 10000; i++)
		sink ^= i;
}

__attribute__((noinline)) void parse_rows(double until)
{
	while (spent() < until) {
		for (int i = 0; i < 200000; i++) sink = sink * 3 / (i | 1) + 1; // the hot line
		mix();    // the inlined call
		helper(); // the real call
	}
}

__attribute__((noinline)) void build_index(double until)
{
	while (spent() < until)
		helper();
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	parse_rows(spent() + atof(argv[1]));
	build_index(spent() + atof(argv[2]));
	return 0;
}
