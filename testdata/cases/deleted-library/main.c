#include "../spin.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

KEEP void callback(double seconds)
{
	spin(seconds);
}

KEEP void outer(void (*run)(void (*)(double), double), double seconds)
{
	run(callback, seconds);
}

int main(int argc, char **argv)
{
	FILE *copy = tmpfile();
	char path[64];

	if (!copy || sendfile(fileno(copy), open(LIBRARY, O_RDONLY), NULL, 1 << 30) <= 0)
		return 1;
	snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(copy));
	void *library = dlopen(path, RTLD_NOW);
	fclose(copy);
	outer(dlsym(library, "run"), seconds_from(argc, argv));
	return 0;
}
