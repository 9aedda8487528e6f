/* Blocks a thread in each way that a lock can, and prints the ID and name of each. */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t left, right, ring[3], twice, orphan, patient, hasty, guard, inner, robust, inheriting, recursive, kept, *mapped;
static pthread_rwlock_t table, shared, fair;
static pthread_cond_t signalled, never;
static sem_t empty, prepared, start;
static pthread_t keeper_thread;
static struct timespec far_off;
/* To a reader that went by memory alone, this is a mutex that the main thread holds. */
static int lookalike[10] = {2, 0, 0, 1};

/* What comes before it in a thread has happened in all threads before what follows. */
static void meet(void)
{
	sem_post(&prepared);
	while (sem_wait(&start))
		;
}

static void rest(void)
{
	for (;;)
		pause();
}

#define lock pthread_mutex_lock
static void cross(pthread_mutex_t *held, pthread_mutex_t *wanted) { lock(held), meet(), lock(wanted); }

static void pair_a(void) { cross(&left, &right); }
static void pair_b(void) { cross(&right, &left); }
static void behind(void) { meet(), lock(&left); }
static void ring_a(void) { cross(&ring[0], &ring[1]); }
static void ring_b(void) { cross(&ring[1], &ring[2]); }
static void ring_c(void) { cross(&ring[2], &ring[0]); }
static void itself(void) { cross(&twice, &twice); }
static void kinds_a(void) { cross(&robust, &inheriting); }
static void kinds_b(void) { cross(&inheriting, &recursive); }
static void kinds_c(void) { lock(&recursive), cross(&recursive, &robust); }
static void leaver(void) { lock(&orphan), meet(); }
static void bereft(void) { meet(), lock(&orphan); }
static void timed_a(void) { cross(&hasty, &patient); }
static void timed_b(void) { lock(&patient), meet(), pthread_mutex_timedlock(&hasty, &far_off); }
static void joiner(void) { lock(&kept), meet(), pthread_join(keeper_thread, NULL); }
static void keeper(void) { meet(), lock(&kept); }
static void on_a_page(void) { meet(), lock(mapped); }
static void read_waiter(void) { meet(), pthread_rwlock_rdlock(&table); }
static void write_waiter(void) { meet(), pthread_rwlock_wrlock(&table); }
static void after_readers(void) { meet(), pthread_rwlock_wrlock(&shared); }
static void fair_writer(void) { meet(), pthread_rwlock_wrlock(&fair); }
static void on_semaphore(void) { meet(), sem_wait(&empty); }
static void on_futex(void) { meet(), syscall(SYS_futex, lookalike, FUTEX_WAIT_PRIVATE, 2, NULL); }

static void holder(void)
{
	pthread_rwlock_wrlock(&table), pthread_rwlock_rdlock(&shared), pthread_rwlock_rdlock(&fair), lock(mapped);
	meet(), rest();
}

static void fair_reader(void)
{
	meet();
	while (pthread_rwlock_tryrdlock(&fair) == 0) /* until the writer waits */
		pthread_rwlock_unlock(&fair), usleep(1000);
	pthread_rwlock_rdlock(&fair);
}

static void woken(void) { lock(&inner), lock(&guard), meet(), pthread_cond_wait(&signalled, &guard); }
static void waker(void) { meet(), lock(&guard), pthread_cond_signal(&signalled), lock(&inner); }

static void on_condition(void)
{
	pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
	lock(&own), meet(), pthread_cond_wait(&never, &own);
}

#define ROLE(f) {#f, f}
static const struct role {
	const char *name;
	void (*play)(void);
} roles[] = {
	ROLE(pair_a), ROLE(pair_b), ROLE(behind), ROLE(ring_a), ROLE(ring_b), ROLE(ring_c), ROLE(itself), ROLE(kinds_a), ROLE(kinds_b),
	ROLE(kinds_c), ROLE(leaver), ROLE(bereft), ROLE(timed_a), ROLE(timed_b), ROLE(joiner), ROLE(keeper), ROLE(on_a_page),
	ROLE(read_waiter), ROLE(write_waiter), ROLE(after_readers), ROLE(fair_writer), ROLE(fair_reader), ROLE(on_semaphore),
	ROLE(on_futex), ROLE(holder), ROLE(woken), ROLE(waker), ROLE(on_condition),
};

static void *run(void *argument)
{
	const struct role *role = argument;
	prctl(PR_SET_NAME, role->name);
	printf("%ld %s\n", syscall(SYS_gettid), role->name);
	role->play();
	return NULL;
}

static void prepare(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	set(&attributes, value);
	pthread_mutex_init(mutex, &attributes);
}

int main(void)
{
	prepare(&robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
	prepare(&inheriting, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
	prepare(&recursive, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
	fair = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
	char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mapped = (pthread_mutex_t *)(pages + 4096);
	sem_init(&empty, 0, 0), sem_init(&prepared, 0, 0), sem_init(&start, 0, 0);
	far_off.tv_sec = time(NULL) + 3600;
	lookalike[2] = getpid();

	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	int count = sizeof roles / sizeof *roles;
	for (int i = 0; i < count; i++) {
		pthread_t thread;
		pthread_create(&thread, &small, run, (void *)&roles[i]);
		if (roles[i].play == keeper)
			keeper_thread = thread;
		sem_wait(&prepared);
	}
	munmap(pages, 4096);
	for (int i = 0; i < count; i++)
		sem_post(&start);
	puts("ready");
	fflush(stdout);
	rest();
}
