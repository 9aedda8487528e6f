#include "../spin.h"

void popped(void);

KEEP void outer(double seconds)
{
	for (double end = now() + seconds; now() < end;)
		popped();
}

int main(int argc, char **argv)
{
	outer(seconds_from(argc, argv));
	return 0;
}
