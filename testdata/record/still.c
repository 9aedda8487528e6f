/* Maps a file at an address, with a forbidden page and an unmapped one after it, and then runs for ever
 * without changing a register or a byte.
 * usage: still FILE ADDRESS */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int file = open(argv[1], O_RDONLY);
	long size = lseek(file, 0, SEEK_END), page = getpagesize();
	char *start = (char *)strtoul(argv[2], NULL, 0);

	if (mmap(start, size + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != start ||
	    mprotect(start, size, PROT_READ | PROT_WRITE) || pread(file, start, size, 0) != size)
		return 1;
	puts("ready");
	fflush(stdout);
	for (;;)
		;
}
