/* Waits in each system call that stopping a thread ends early, and prints every early end.
 * Arguments: "all", "signals" or names of calls, "plain" or "array" for the frame above the call, the timeout in ms or -1, and
 * perhaps a file to print to. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

static int timeout_ms, with_array, semaphore;
static struct timespec timeout_value, *timeout;
static char plenty[1 << 22];
static struct epoll_event event;
static sigset_t no_signals, first_signal;
static atomic_long handled, noticed;

static int timed(int socket)
{
	struct timeval limit = {timeout_value.tv_sec, timeout_value.tv_nsec / 1000};
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
	setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
	return socket;
}

static int connected(void)
{
	int pair[2];
	socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	return timed(pair[0]);
}

static long in_epoll_wait(void)
{
	static __thread int epoll;
	return epoll_wait(epoll ?: (epoll = epoll_create1(0)), &event, 1, timeout_ms);
}

static long in_epoll_pwait(void)
{
	static __thread int epoll;
	return epoll_pwait(epoll ?: (epoll = epoll_create1(0)), &event, 1, timeout_ms, &no_signals);
}

static long in_epoll_pwait2(void) { return epoll_pwait2(epoll_create1(0), &event, 1, timeout, NULL); }
static long in_sigtimedwait(void) { return sigtimedwait(&first_signal, NULL, timeout); }
static long in_semop(void) { return semtimedop(semaphore, &(struct sembuf){.sem_op = -1}, 1, timeout); }
static long in_read(void) { return read(connected(), plenty, 1); }
static long in_recv(void) { return recv(connected(), plenty, 1, 0); }

static long in_send(void)
{
	int socket = connected();
	while (send(socket, plenty, sizeof plenty, MSG_DONTWAIT) > 0)
		;
	return send(socket, plenty, sizeof plenty, 0);
}

static long in_pipe_write(void)
{
	int ends[2];
	return pipe(ends) ?: write(ends[1], plenty, sizeof plenty);
}

static long in_accept(void)
{
	int listener = timed(socket(AF_UNIX, SOCK_STREAM, 0));
	bind(listener, (struct sockaddr *)&(struct sockaddr_un){AF_UNIX}, sizeof(sa_family_t));
	listen(listener, 1);
	return accept(listener, NULL, NULL);
}

/* A kernel may lack the next two. Their threads then wait in another way. */
static long in_io_getevents(void)
{
	aio_context_t context = 0;
	struct io_event done;
	return syscall(SYS_io_setup, 1, &context) ? pause() : syscall(SYS_io_getevents, context, 1, 1, &done, timeout);
}

static long in_io_uring_enter(void)
{
	long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
	return ring < 0 ? pause() : syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
}

#define WAIT(name) {#name, in_##name}
static const struct wait {
	const char *name;
	long (*call)(void);
} waits[] = {
	WAIT(epoll_wait), WAIT(epoll_pwait), WAIT(epoll_pwait2), WAIT(sigtimedwait), WAIT(semop), WAIT(io_getevents),
	WAIT(io_uring_enter), WAIT(read), WAIT(recv), WAIT(send), WAIT(accept), WAIT(pipe_write),
};

/* Only the frame pointer says where this frame ends. */
KEEP static long below_array(long (*call)(void), int size)
{
	volatile char array[size];
	array[0] = 0;
	return call() + array[0];
}

KEEP static long wait_in(long (*call)(void)) { return with_array ? below_array(call, 100) : call(); }

KEEP static void *waiter(void *argument)
{
	for (const struct wait *wait = argument;;) {
		long result = wait_in(wait->call);
		if (result > 0 || result < 0 && errno == EINTR)
			printf("%s: ended early\n", wait->name);
		else
			printf("%s: timed out\n", wait->name);
	}
}

static void count(int signal) { handled++; }

/* The signal is blocked outside the wait, so each one must end exactly one wait. */
KEEP static void *notice_signals(void *unused)
{
	for (;;) {
		wait_in(in_epoll_pwait);
		if (handled == noticed)
			puts("epoll_pwait: ended early");
		noticed = handled;
	}
}

int main(int argc, char **argv)
{
	if (argc > 4)
		freopen(argv[4], "w", stdout);
	setlinebuf(stdout);
	with_array = !strcmp(argv[2], "array");
	timeout_ms = atoi(argv[3]);
	if (timeout_ms >= 0) {
		timeout_value = (struct timespec){timeout_ms / 1000, timeout_ms % 1000 * 1000000};
		timeout = &timeout_value;
	}
	sigaddset(&first_signal, SIGUSR1);
	sigprocmask(SIG_BLOCK, &first_signal, NULL);
	signal(SIGUSR1, count);
	pthread_t thread;
	if (!strcmp(argv[1], "signals")) {
		pthread_create(&thread, NULL, notice_signals, NULL);
		puts("ready");
		for (long sent = 1;; sent++) {
			pthread_kill(thread, SIGUSR1);
			do
				usleep(50);
			while (noticed != sent);
			if (sent % 100 == 0)
				puts("a hundred signals");
		}
	}
	/* The set would outlive us, so a child removes it when our end of a pipe closes. */
	semaphore = semget(IPC_PRIVATE, 1, 0600);
	int alive[2];
	if (pipe(alive) == 0 && fork() == 0) {
		close(alive[1]);
		return read(alive[0], plenty, 1) + semctl(semaphore, 0, IPC_RMID);
	}
	for (unsigned i = 0; i < sizeof waits / sizeof *waits; i++)
		if (!strcmp(argv[1], "all") || strstr(argv[1], waits[i].name))
			pthread_create(&thread, NULL, waiter, (void *)&waits[i]);
	puts("ready");
	pause();
}
