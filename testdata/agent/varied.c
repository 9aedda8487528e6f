/* Is never twice in the same stack, and each is 800 frames deep. */
#include <stdlib.h>

#define KEEP __attribute__((noipa))

static volatile long sink;

KEEP static void right(int depth);

KEEP static void left(int depth)
{
	if (depth == 0)
		for (int i = 0; i < 100000; i++)
			sink++;
	else
		(rand() % 2 ? left : right)(depth - 1);
	sink++;
}

KEEP static void right(int depth)
{
	left(depth ? depth - 1 : 0);
	sink++;
}

int main(void)
{
	for (;;)
		left(800);
}
