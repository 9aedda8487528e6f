#include "chain.h"

INLINE void middle(int n)
{
	sink += 5;
	inner(n); /* in middle */
	sink += 7;
}

__attribute__((noinline)) void outer(int n)
{
	middle(n); /* in outer */
	sink += 11;
}

int main(int argc, char **argv)
{
	outer(argc);
	return 0;
}
