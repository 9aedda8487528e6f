//go:build cgo

#include <pthread.h>
#include <unistd.h>

void calledFromC(void);

static volatile int sink;

__attribute__((noipa)) void call_go(void) { calledFromC(); sink++; }
__attribute__((noipa)) static void *c_thread(void *unused) { call_go(); return NULL; }

void wait_in_c(void)
{
	for (;;)
		pause();
}

void start_thread_in_c(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, c_thread, NULL);
}
