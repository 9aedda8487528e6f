#include "../spin.h"
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

KEEP void outer(void)
{
	while (clock() < CLOCKS_PER_SEC / 20)
		spin(0);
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
