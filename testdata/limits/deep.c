/* Waits at the bottom of as many calls as its argument says. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile long sink;

__attribute__((noipa)) static void descend(long depth)
{
	if (depth > 1) {
		descend(depth - 1);
	} else {
		puts("ready");
		fflush(stdout);
		for (;;)
			pause();
	}
	sink++;
}

static void *run(void *depth)
{
	descend(atol(depth));
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_attr_t large;
	pthread_t thread;
	pthread_attr_init(&large);
	pthread_attr_setstacksize(&large, 128 << 20);
	pthread_create(&thread, &large, run, argv[1]);
	return pthread_join(thread, NULL);
}
