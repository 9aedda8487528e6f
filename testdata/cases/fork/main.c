#include "../spin.h"
#include <unistd.h>

KEEP void grandchild(double seconds)
{
	spin(seconds);
}

KEEP void child(double seconds)
{
	if (fork() == 0)
		grandchild(seconds);
}

int main(int argc, char **argv)
{
	int ends[2];
	char byte;

	if (pipe(ends))
		return 1;
	if (fork() == 0) {
		child(seconds_from(argc, argv));
		return 0;
	}
	close(ends[1]);
	return read(ends[0], &byte, 1) != 0;
}
