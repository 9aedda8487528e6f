// Waits in known ways. The first argument chooses which.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))

enum { PAUSE = 60000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_job = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t round_begun, round_over;
static volatile int done;

static pthread_t start(void *(*function)(void *), void *argument)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, function, argument))
		abort();
	return thread;
}

KEPT void *pool_worker(void *unused)
{
	pthread_mutex_lock(&queue_lock);
	for (;;)
		pthread_cond_wait(&has_job, &queue_lock);
}

KEPT void sleep_with_lock(void)
{
	pthread_mutex_lock(&lock);
	pthread_barrier_wait(&round_begun);
	usleep(300000);
	pthread_mutex_unlock(&lock);
}

KEPT void want_lock(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
}

enum { ROUNDS = 3 };

KEPT void *holder(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		sleep_with_lock();
		pthread_barrier_wait(&round_over);
	}
	return NULL;
}

KEPT void *waiter(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		pthread_barrier_wait(&round_begun);
		want_lock();
		pthread_barrier_wait(&round_over);
	}
	return NULL;
}

// The holder wakes only the first waiter, and each of those the next.
static void contend(int waiters)
{
	pthread_barrier_init(&round_begun, NULL, waiters + 1);
	pthread_barrier_init(&round_over, NULL, waiters + 1);
	for (int i = 0; i < 8; i++)
		start(pool_worker, NULL);
	for (int i = 0; i < waiters; i++)
		start(waiter, NULL);
	pthread_join(start(holder, NULL), NULL);
}

KEPT void *write_later(void *fd)
{
	usleep(PAUSE);
	return (void *)write((long)fd, "", 1);
}

KEPT void *end_later(void *unused)
{
	usleep(PAUSE);
	return NULL;
}

static char byte;

KEPT void in_read(int fd) { (void)!read(fd, &byte, 1); }
KEPT void in_poll(int fd) { poll(&(struct pollfd){fd, POLLIN}, 1, -1); }

// The descriptor comes after those that are looked at.
KEPT void in_long_poll(int fd)
{
	struct pollfd entries[9];
	for (int i = 0; i < 9; i++)
		entries[i] = (struct pollfd){i < 8 ? -1 : fd, POLLIN};
	poll(entries, 9, -1);
}

KEPT void in_select(int fd)
{
	fd_set set;
	FD_ZERO(&set);
	FD_SET(fd, &set);
	select(fd + 1, &set, NULL, NULL, NULL);
}

KEPT void in_long_select(int fd)
{
	in_select(dup2(fd, 64));
	close(64);
}

KEPT void in_epoll(int fd)
{
	struct epoll_event event = {EPOLLIN};
	int set = epoll_create1(0);
	epoll_ctl(set, EPOLL_CTL_ADD, fd, &event);
	epoll_wait(set, &event, 1, -1);
	close(set);
}

// Pipes and sockets take the same numbers in turn.
KEPT void await_byte(int ends[2], void (*how)(int))
{
	pthread_t writer = start(write_later, (void *)(long)ends[1]);
	how(ends[0]);
	pthread_join(writer, NULL);
	close(ends[0]);
	close(ends[1]);
}

KEPT void on_pipe(void (*how)(int))
{
	int ends[2];
	if (pipe(ends))
		abort();
	await_byte(ends, how);
}

KEPT void on_socket(void (*how)(int))
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		abort();
	await_byte(ends, how);
}

KEPT void in_sleep(void) { usleep(PAUSE); }
KEPT void in_empty_select(void) { select(0, NULL, NULL, NULL, &(struct timeval){0, PAUSE}); }
KEPT void in_join(void) { pthread_join(start(end_later, NULL), NULL); }
KEPT void in_waitpid(pid_t child) { waitpid(child, NULL, 0); }

KEPT void in_timed_lock(void)
{
	struct timespec end;
	pthread_mutex_lock(&lock);
	clock_gettime(CLOCK_REALTIME, &end);
	end.tv_sec += (end.tv_nsec + PAUSE * 1000) / 1000000000;
	end.tv_nsec = (end.tv_nsec + PAUSE * 1000) % 1000000000;
	pthread_mutex_timedlock(&lock, &end);
}

KEPT void in_fsync(void)
{
	static char block[1 << 16];
	int fd = open("synced", O_CREAT | O_WRONLY, 0600);
	for (int i = 0; i < 3 && write(fd, block, sizeof block) > 0; i++)
		fsync(fd);
}

KEPT void *spin(void *unused)
{
	while (!done)
		;
	return NULL;
}

KEPT void in_yield(void)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof one, &one);
	pthread_t rival = start(spin, NULL);
	for (struct timespec used = {}; used.tv_nsec < 50000000;) {
		clockid_t clock;
		pthread_getcpuclockid(rival, &clock);
		clock_gettime(clock, &used);
		sched_yield();
	}
	done = 1;
}

static void each_cause(void)
{
	void (*ways[])(int) = {in_read, in_poll, in_select, in_epoll};
	for (int i = 0; i < 4; i++) {
		on_pipe(ways[i]);
		on_socket(ways[i]);
	}
	on_socket(in_long_poll);
	on_pipe(in_long_select);
	in_sleep();
	in_empty_select();
	in_join();
	pid_t child = fork();
	if (!child)
		_exit(usleep(PAUSE));
	in_waitpid(child);
	in_timed_lock();
	in_fsync();
	in_yield();
}

KEPT void outsider_writes(void)
{
	while (usleep(20000) == 0 && write(1, "", 1) == 1)
		;
}

KEPT void *reads_input(void *unused)
{
	in_read(0);
	return NULL;
}

KEPT void *blocked_on_lock(void *unused)
{
	want_lock();
	return NULL;
}

KEPT void *never_signalled(void *unused)
{
	want_lock();
	return NULL;
}

static void ignore(int signal) {}

KEPT void send_signals(pthread_t to)
{
	for (int i = 0; i < 5; i++) {
		usleep(PAUSE);
		pthread_kill(to, SIGUSR1);
	}
}

KEPT void signal_one_waiter(void)
{
	signal(SIGUSR1, ignore);
	pthread_mutex_lock(&lock);
	pthread_t signalled = start(blocked_on_lock, NULL), other = start(never_signalled, NULL);
	send_signals(signalled);
	pthread_mutex_unlock(&lock);
	pthread_join(other, NULL);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "contend")) {
		contend(atoi(argv[2]));
	} else if (!strcmp(argv[1], "causes")) {
		each_cause();
	} else if (!strcmp(argv[1], "signal")) {
		signal_one_waiter();
	} else if (!strcmp(argv[1], "write")) {
		outsider_writes();
	} else if (!strcmp(argv[1], "read")) {
		// The timers that end the sleeps mostly interrupt the thread that spins.
		start(spin, NULL);
		for (int i = 0; i < 10; i++) {
			char earlier[4096];
			(void)!read(0, earlier, sizeof earlier);
			in_read(0);
			usleep(1000);
		}
	} else if (!strcmp(argv[1], "stuck")) {
		pthread_mutex_lock(&lock);
		start(blocked_on_lock, NULL);
		pthread_t reader = start(reads_input, NULL);
		puts("ready");
		fflush(stdout);
		pthread_join(reader, NULL);
	}
}
