/* Two threads share one CPU, and hand it over after each piece of work. So one of them always waits in
 * sched_yield, which takes next to none of their time.
 * usage: turns SECONDS */
#include "../cases/spin.h"
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

static volatile int done;

KEEP static void burn(void)
{
	for (volatile int i = 0; i < 2000000; i++)
		;
}

KEEP static void *take_turns(void *unused)
{
	for (; !done; sched_yield())
		burn();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t first, second;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof one, &one))
		return 1;
	pthread_create(&first, NULL, take_turns, NULL);
	pthread_create(&second, NULL, take_turns, NULL);
	usleep(seconds_from(argc, argv) * 1e6);
	done = 1;
	return pthread_join(first, NULL) || pthread_join(second, NULL);
}
