/* A thread that is not the main one calls exec while the others spin, as many times as the argument says.
 * Then the program exits with 7. */
#include "../cases/spin.h"
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static char *program;
static int left;

KEEP static void *bystander(void *unused)
{
	spin(300);
	return unused;
}

KEEP static void *successor(void *unused)
{
	char next[16];

	pthread_setname_np(pthread_self(), "successor");
	spin(0.005);
	if (left == 0)
		exit(7);
	snprintf(next, sizeof next, "%d", left - 1);
	exit(execl(program, program, next, NULL));
}

int main(int argc, char **argv)
{
	pthread_t thread;

	program = argv[0];
	left = atoi(argv[1]);
	pthread_create(&thread, NULL, bystander, NULL);
	pthread_create(&thread, NULL, successor, NULL);
	bystander(NULL);
}
