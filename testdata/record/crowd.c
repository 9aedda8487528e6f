/* Starts 2,000 threads that sleep, and one that works and keeps running its arguments in a child. */
#include "../cases/spin.h"
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

KEEP static void *sleeper(void *unused)
{
	for (;;)
		pause();
}

KEEP static void *worker(void *command)
{
	for (pid_t child;; waitpid(child, NULL, 0)) {
		spin(0.02);
		if (posix_spawn(&child, *(char **)command, NULL, NULL, command, environ))
			exit(1);
	}
}

int main(int argc, char **argv)
{
	pthread_t thread;

	for (int i = 0; i < 2000; i++)
		if (pthread_create(&thread, NULL, sleeper, NULL))
			return 1;
	pthread_create(&thread, NULL, worker, argv + 1);
	puts("ready");
	fflush(stdout);
	sleeper(NULL);
}
