/* Takes a step for each byte of input: starts THREADS threads that wait in an allocator, then lets them go, newest first. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

static sem_t turns[THREADS], arrived;

__attribute__((noipa)) void *allocate(size_t size, sem_t *turn)
{
	sem_post(&arrived);
	sem_wait(turn);
	return turn;
}

static void *run(void *turn)
{
	allocate(1, turn);
	sem_post(&arrived);
	pause();
	return NULL;
}

static void await_step(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

int main(void)
{
	/* The kernel keeps the order of a table's entries for each CPU apart. */
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof one, &one);

	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	sem_init(&arrived, 0, 0);
	await_step();
	for (int i = 0; i < THREADS; i++) {
		pthread_t thread;
		sem_init(&turns[i], 0, 0);
		if (pthread_create(&thread, &small, run, &turns[i]))
			return 1;
		sem_wait(&arrived);
	}
	await_step();
	for (int i = THREADS - 1; i >= 0; i--) {
		sem_post(&turns[i]);
		sem_wait(&arrived);
	}
	await_step();
}
