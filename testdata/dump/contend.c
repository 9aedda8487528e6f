/* Contends hard, and never deadlocks: a thread that takes locks out of order gives up. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LOCKS = 4, THREADS = 8 };
static pthread_mutex_t locks[LOCKS];
static pthread_rwlock_t table;
static pthread_cond_t changed;

static struct timespec soon(void)
{
	struct timespec t;
	clock_gettime(CLOCK_REALTIME, &t);
	t.tv_sec += (t.tv_nsec + 300000) / 1000000000;
	t.tv_nsec = (t.tv_nsec + 300000) % 1000000000;
	return t;
}

static void *brief(void *unused)
{
	pthread_mutex_lock(&locks[LOCKS - 1]);
	pthread_mutex_unlock(&locks[LOCKS - 1]);
	return unused;
}

static void *work(void *number)
{
	for (unsigned seed = (long)number;;) {
		int low = rand_r(&seed) % (LOCKS - 1), high = low + 1 + rand_r(&seed) % (LOCKS - 1 - low);
		struct timespec deadline = soon();
		pthread_t child;
		switch (rand_r(&seed) % 8) {
		case 0: /* The kernel refuses a cycle of locks that inherit priority, so only the first does. */
			pthread_mutex_lock(&locks[high]);
			if (pthread_mutex_timedlock(&locks[low], &deadline) == 0)
				pthread_mutex_unlock(&locks[low]);
			pthread_mutex_unlock(&locks[high]);
			break;
		case 1:
			pthread_mutex_lock(&locks[high]);
			pthread_cond_timedwait(&changed, &locks[high], &deadline);
			pthread_mutex_unlock(&locks[high]);
			break;
		case 2:
			pthread_mutex_lock(&locks[low]);
			if (pthread_create(&child, NULL, brief, NULL) == 0)
				pthread_join(child, NULL);
			pthread_mutex_unlock(&locks[low]);
			break;
		default:
			rand_r(&seed) % 4 ? pthread_rwlock_rdlock(&table) : pthread_rwlock_wrlock(&table);
			pthread_mutex_lock(&locks[low]);
			pthread_mutex_lock(&locks[high]);
			pthread_cond_broadcast(&changed);
			pthread_mutex_unlock(&locks[low]);
			pthread_mutex_unlock(&locks[high]);
			pthread_rwlock_unlock(&table);
		}
	}
}

int main(void)
{
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&locks[0], &attributes);
	pthread_t thread;
	for (long i = 0; i < THREADS; i++)
		pthread_create(&thread, NULL, work, (void *)i);
	puts("ready");
	fflush(stdout);
	pthread_join(thread, NULL);
}
