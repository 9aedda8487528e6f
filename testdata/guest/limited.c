/* Runs the rest of its arguments as user nobody, who may lock as many KiB as the first one says. */
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct rlimit locked = {atol(argv[1]) << 10, atol(argv[1]) << 10};

	if (setrlimit(RLIMIT_MEMLOCK, &locked) || setgid(65534) || setuid(65534))
		return 1;
	return execv(argv[2], argv + 2);
}
