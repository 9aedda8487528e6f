#include "../cases/spin.h"

KEEP void recurse(int depth, double seconds)
{
	if (depth > 1)
		recurse(depth - 1, seconds);
	else
		spin(seconds);
}

int main(int argc, char **argv)
{
	recurse(10000, seconds_from(argc, argv));
	return 0;
}
