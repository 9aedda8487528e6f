/* Has a thread that is stuck, one that spins, one that works, one that polls, and one in each of some
 * system calls, on descriptors that it is given from 3 on. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static volatile unsigned long never, sink;
static char byte;

static void spinning(void) { while (!never); }
static void yielding(void) { while (!never) sched_yield(); }
static void working(void) { for (unsigned long state = 1;; sink = state) state = state * 6364136223846793005ul + 1; }
static void napping(void) { for (;;) usleep(2000); }
static void sleeping(void) { sleep(3600); }
static void on_fifo(void) { sink = read(3, &byte, 1); }
static void on_tcp(void) { recv(4, &byte, 1, 0); }
static void on_unix(void) { poll(&(struct pollfd){5, POLLIN}, 1, 3600000); }

#define ROLE(f) {#f, f}
static const struct role {
	const char *name;
	void (*play)(void);
} roles[] = {ROLE(sleeping), ROLE(on_fifo), ROLE(on_tcp), ROLE(on_unix), ROLE(spinning), ROLE(yielding), ROLE(working), ROLE(napping)};

static void *run(void *role)
{
	prctl(PR_SET_NAME, ((const struct role *)role)->name);
	((const struct role *)role)->play();
	return NULL;
}

int main(void)
{
	pthread_t thread;
	for (unsigned i = 0; i < sizeof roles / sizeof *roles; i++)
		pthread_create(&thread, NULL, run, (void *)&roles[i]);
	puts("ready");
	fflush(stdout);
	pthread_join(thread, NULL);
}
