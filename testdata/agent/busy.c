// Spins under a known chain: main, as many calls of descend as the first argument says, leaf, and
// the inlined mix. A second argument ends it after that many milliseconds of CPU time.
#include <stdlib.h>
#include <time.h>

volatile unsigned sink;
static clock_t limit;

static inline __attribute__((always_inline)) void mix(void)
{
	for (unsigned i = 0; i < 300000; i++)
		sink += i;
}

__attribute__((noipa)) void leaf(void)
{
	do
		mix();
	while (!limit || clock() < limit);
}

__attribute__((noipa)) void descend(int levels)
{
	if (levels > 1)
		descend(levels - 1);
	else
		leaf();
	sink++;
}

int main(int argc, char **argv)
{
	if (argc > 2)
		limit = atol(argv[2]) * (CLOCKS_PER_SEC / 1000);
	descend(atoi(argv[1]));
	return 0;
}
