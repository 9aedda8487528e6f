// Two threads take the same two locks in opposite orders, and so wait for each other for ever.
// An alarm ends the program after a minute.
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_mutex_t checking = PTHREAD_MUTEX_INITIALIZER, savings = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_began;

static void transfer(pthread_mutex_t *from, pthread_mutex_t *to)
{
	pthread_mutex_lock(from);
	pthread_barrier_wait(&both_began);
	pthread_mutex_lock(to);
	pthread_mutex_unlock(to);
	pthread_mutex_unlock(from);
}

static void *save(void *unused)
{
	pthread_setname_np(pthread_self(), "saver");
	transfer(&checking, &savings);
	return NULL;
}

int main(void)
{
	pthread_t saver;

	// Where kernel.yama.ptrace_scope is 1, this lets the user dump the program without root. Elsewhere it does nothing.
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	alarm(60);
	pthread_barrier_init(&both_began, NULL, 2);
	pthread_create(&saver, NULL, save, NULL);
	transfer(&savings, &checking);
	return 0;
}
