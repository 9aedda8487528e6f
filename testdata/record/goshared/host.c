#include "../../cases/spin.h"
#include <dlfcn.h>

KEEP void outer(void (*go_spin)(double), double seconds)
{
	go_spin(seconds);
}

int main(int argc, char **argv)
{
	outer(dlsym(dlopen(argv[1], RTLD_NOW), "goSpin"), seconds_from(argc, argv));
	return 0;
}
