/* Crashes in the way that its argument names, while two other threads wait. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

static int *volatile nowhere;
static void (*volatile nothing)(void);
static volatile int sink;
static const char *mode;
static pthread_barrier_t started;

static inline __attribute__((always_inline)) void store(void)
{
	*nowhere = 1; /* the faulting line */
}

KEEP static void fault(void) { store(); }
KEEP static void call_null(void) { nothing(); }
KEEP static void in_vdso(void) { clock_gettime(CLOCK_MONOTONIC_COARSE, (struct timespec *)nowhere + 1); }

KEEP static void pong(void);
KEEP static void ping(void) { pong(); sink++; }
KEEP static void pong(void) { ping(); sink--; }

KEEP static void scribble(void **slot)
{
	memset(slot, 'A', 64);
	fault();
}

KEEP static void smashed(void) { scribble((void **)__builtin_frame_address(0) + 1); }

KEEP static void handler(int signal) { abort(); }

KEEP static void handled(void)
{
	stack_t alternate = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
	sigaltstack(&alternate, NULL);
	sigaction(SIGSEGV, &action, NULL);
	fault();
}

KEEP static void idle(void)
{
	for (;;)
		pause();
}

KEEP static void *waiter(void *unused)
{
	pthread_barrier_wait(&started);
	idle();
	return NULL;
}

KEEP static void *crasher(void *unused)
{
	pthread_barrier_wait(&started);
	if (!strcmp(mode, "fault"))
		fault();
	if (!strcmp(mode, "null"))
		call_null();
	if (!strcmp(mode, "vdso"))
		in_vdso();
	if (!strcmp(mode, "overflow"))
		ping();
	if (!strcmp(mode, "smash"))
		smashed();
	if (!strcmp(mode, "handled"))
		handled();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	pthread_attr_t attributes;
	mode = argv[1];
	pthread_barrier_init(&started, NULL, 2);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 2 << 20);
	pthread_create(&thread, &attributes, waiter, NULL);
	pthread_barrier_wait(&started);
	pthread_create(&thread, &attributes, crasher, NULL);
	pthread_barrier_wait(&started);
	idle();
}
