#include "../spin.h"

void outer(double seconds);

int main(int argc, char **argv)
{
	outer(seconds_from(argc, argv));
	return 0;
}
