// Uses almost no CPU time and is still slow: a thread that writes a log holds the lock while it waits.
#include <pthread.h>
#include <unistd.h>

enum { JOBS = 10 };

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t flushing, added; // they make the two threads meet at every job

static void flush_log(void)
{
	pthread_mutex_lock(&queue_lock);
	pthread_barrier_wait(&flushing);
	usleep(40000);
	pthread_mutex_unlock(&queue_lock);
}

static void *logger(void *unused)
{
	for (int i = 0; i < JOBS; i++) {
		flush_log();
		pthread_barrier_wait(&added);
	}
	return NULL;
}

static void add_job(void)
{
	pthread_mutex_lock(&queue_lock);
	pthread_mutex_unlock(&queue_lock);
}

int main(void)
{
	pthread_t thread;

	pthread_barrier_init(&flushing, NULL, 2);
	pthread_barrier_init(&added, NULL, 2);
	pthread_create(&thread, NULL, logger, NULL);
	for (int i = 0; i < JOBS; i++) {
		pthread_barrier_wait(&flushing);
		add_job();
		pthread_barrier_wait(&added);
	}
	return pthread_join(thread, NULL);
}
