/* Starts threads and, a moment later, replaces itself ("exec") or ends ("exit"). */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile long sink;

__attribute__((noipa)) static void *spin(void *unused)
{
	for (;; usleep(100))
		for (int i = 0; i < 20000; i++)
			sink++;
}

__attribute__((noipa)) static void *leave(void *argument)
{
	char **argv = argument;
	usleep(atoi(argv[2]));
	if (!strcmp(argv[1], "exec"))
		execv(argv[0], argv);
	exit(0);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	for (int i = 0; i < 8; i++)
		pthread_create(&thread, NULL, spin, NULL);
	pthread_create(&thread, NULL, leave, argv);
	return pthread_join(thread, NULL);
}
