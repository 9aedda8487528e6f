#include "../spin.h"

KEEP void large(double seconds)
{
	volatile char untouched[300 << 10];

	untouched[0] = 1;
	spin(seconds);
	sink += untouched[0];
}

KEEP void outer(double seconds)
{
	large(seconds);
}

int main(int argc, char **argv)
{
	outer(seconds_from(argc, argv));
	return 0;
}
