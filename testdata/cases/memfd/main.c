#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

int main(int argc, char **argv, char **env)
{
	int copy = memfd_create("in memory", MFD_CLOEXEC);

	if (sendfile(copy, open(REAL, O_RDONLY), NULL, 1 << 30) > 0)
		fexecve(copy, argv, env);
	return 1;
}
