#include "../spin.h"
#include <dlfcn.h>
#include <stdio.h>

static inline __attribute__((always_inline)) void (*load(const char *path, void **library))(void)
{
	static void *address;
	void *run = dlsym(*library = dlopen(path, RTLD_NOW), "run");

	if (!run || (address && run != address)) {
		fputs("the libraries are not at one address\n", stderr);
		exit(1);
	}
	return address = run;
}

KEEP void call_first(void)
{
	void *library;

	load(OUT "/first.so", &library)();
	dlclose(library);
}

KEEP void call_second(void)
{
	void *library;

	load(OUT "/second.so", &library)();
	dlclose(library);
}

int main(int argc, char **argv)
{
	for (double end = now() + seconds_from(argc, argv); now() < end;) {
		call_first();
		call_second();
	}
	return 0;
}
