/* Maps as code each of the files 0, 1, ... in a folder, and waits. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	for (int i = 0; i < atoi(argv[2]); i++) {
		char path[4096];
		snprintf(path, sizeof path, "%s/%d", argv[1], i);
		int file = open(path, O_RDONLY);
		if (mmap(NULL, 8192, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) == MAP_FAILED)
			return 1;
		close(file);
	}
	puts("ready");
	fflush(stdout);
	pause();
}
