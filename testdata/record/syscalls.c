#include "../cases/spin.h"
#include <fcntl.h>
#include <unistd.h>

KEEP void read_zeros(int fd)
{
	static char buffer[1 << 20];

	sink += read(fd, buffer, sizeof buffer);
}

int main(int argc, char **argv)
{
	int fd = open("/dev/zero", O_RDONLY);

	for (double end = now() + seconds_from(argc, argv); now() < end;)
		read_zeros(fd);
	return 0;
}
