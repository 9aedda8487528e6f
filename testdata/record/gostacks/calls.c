//go:build cgo

#include <pthread.h>

#include "_cgo_export.h"

#define KEEP __attribute__((noipa))

/* This moves Go's own thread-local variable from its usual place. */
static __thread volatile long calls[5] = {1};

KEEP void c_outer(void)
{
	goMiddle();
	calls[0]++;
}

KEEP void c_inner(void)
{
	goInnermost();
	calls[1]++;
}

KEEP void c_nothing(void)
{
	goNothing();
	calls[2]++;
}

KEEP void *c_thread(void *unused)
{
	c_outer();
	calls[3]++;
	return unused;
}

void c_start_thread(void)
{
	pthread_t t;

	pthread_create(&t, NULL, c_thread, NULL);
	pthread_join(t, NULL);
}
