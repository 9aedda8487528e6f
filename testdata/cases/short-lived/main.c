#include "../spin.h"
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

KEEP void outer(void)
{
	/* Asking for the CPU time is a place to give way, so halts on a busy machine would gather there. */
	spin(0.05);
	sink++;
}

int main(int argc, char **argv)
{
	if (strcmp(argv[0], "child") == 0) {
		outer();
		return 0;
	}
	for (double end = now() + seconds_from(argc, argv); now() < end; wait(NULL)) {
		if (fork() == 0)
			_exit(execl("/proc/self/exe", "child", NULL));
	}
	return 0;
}
