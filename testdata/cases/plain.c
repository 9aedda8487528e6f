/* The program of the cases whose difficulty lies in how it is built or started. */
#include "spin.h"

KEEP void outer(double seconds)
{
	spin(seconds);
}

int main(int argc, char **argv)
{
	outer(seconds_from(argc, argv));
	return 0;
}
