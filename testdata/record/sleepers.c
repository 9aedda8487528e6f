/* One thread blocks for ever below a variable-length array, where only its frame pointer leads to the
 * caller. The main one waits briefly, again and again. It says so if the long wait is ever disturbed. */
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

KEEP static void blocked(int count)
{
	struct epoll_event events[count];
	int set = epoll_create1(0);

	for (;;) {
		epoll_wait(set, events, count, -1);
		puts("disturbed");
	}
}

KEEP static void *worker(void *count)
{
	blocked((long)count);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	setvbuf(stdout, NULL, _IOLBF, 0);
	pthread_create(&thread, NULL, worker, (void *)(long)(argc * 16));
	usleep(100000);
	puts("ready");
	for (;;)
		usleep(1000);
}
