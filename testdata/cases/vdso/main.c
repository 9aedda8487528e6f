#include "../spin.h"

KEEP void outer(double seconds)
{
	for (double end = now() + seconds; now() < end;)
		continue;
}

int main(int argc, char **argv)
{
	outer(seconds_from(argc, argv));
	return 0;
}
