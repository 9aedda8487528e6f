/* Loads two builds of a plugin from files in memory that have one name, and crashes below both. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

typedef void entry(void *next);

#ifdef PLUGIN
__attribute__((noipa)) void PLUGIN(void *next) { (next ? (entry *)next : (entry *)abort)(NULL); }
void enter(void *next) { PLUGIN(next); }
#else
static entry *load(const char *path)
{
	char name[32];
	int copy = memfd_create("plugin", 0);
	sendfile(copy, open(path, O_RDONLY), NULL, 1 << 20);
	sprintf(name, "/proc/self/fd/%d", copy);
	return dlsym(dlopen(name, RTLD_NOW), "enter");
}

int main(int argc, char **argv)
{
	/* The core is to hold mapped files too, since they will be nowhere else. */
	dprintf(open("/proc/self/coredump_filter", O_WRONLY), "0x3f");
	load(argv[1])(load(argv[2]));
}
#endif
