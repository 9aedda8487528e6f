/* Notices what a tracer might do to it, and then exits with 1. Its main thread signals itself all the time,
 * one thread waits for ever, and one begins short waits. At the end of its input it prints how many SIGRTMIN
 * it has had, and how often the first waiter has been put on a CPU since it said "ready". */
#include "../cases/spin.h"
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

static volatile sig_atomic_t raised, received;
static volatile pid_t sleeper_id;

static void fail(const char *what)
{
	puts(what);
	exit(1);
}

static void count(int signal, siginfo_t *info, void *context)
{
	if (signal == SIGRTMIN)
		received++;
	else if (info->si_code == SI_TKILL && info->si_pid == getpid())
		raised++;
}

static void *sleeper(void *may_stop)
{
	struct epoll_event event;
	int set = epoll_create1(0);

	sleeper_id = gettid();
	while (epoll_wait(set, &event, 1, 1000000) < 0 && may_stop)
		;
	fail("a long wait has ended");
	return NULL;
}

KEEP static void *napper(void *may_stop)
{
	struct epoll_event event;
	int set = epoll_create1(0);

	for (;;) {
		for (int i = 0; i < 50000; i++)
			sink++;
#ifdef __x86_64__
		if (epoll_wait(set, &event, 1, 1) < 0 && !may_stop)
			fail("a short wait has ended early");
#else
		usleep(1000);
#endif
	}
}

static long sleeper_turns(void)
{
	char path[64];
	long turns = -1;

	snprintf(path, sizeof path, "/proc/self/task/%d/schedstat", sleeper_id);
	FILE *file = fopen(path, "r");
	if (!file || fscanf(file, "%*d %*d %ld", &turns) != 1)
		fail("no schedstat");
	fclose(file);
	return turns;
}

static void *reporter(void *unused)
{
	long turns;

	do {
		turns = sleeper_id ? sleeper_turns() : 0;
		usleep(100000);
	} while (!turns || turns != sleeper_turns());
	printf("%d ready\n", getpid());
	fflush(stdout);
	while (getchar() != EOF)
		;
	printf("%d signals, %ld turns\n", received, sleeper_turns() - turns);
	exit(7);
}

KEEP static void raiser(void)
{
	for (;;) {
		raised = 0;
		raise(SIGUSR1);
		if (raised != 1)
			fail("a signal was lost, doubled or changed");
	}
}

/* With an argument it lets its waits end early, as a stop makes them do whoever traces it. */
int main(int argc, char **argv)
{
	struct sigaction action = {.sa_sigaction = count, .sa_flags = SA_SIGINFO};
	pthread_t thread;
	sigset_t all, usual;

	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGRTMIN, &action, NULL);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &usual);
	pthread_create(&thread, NULL, sleeper, argv[1]);
	pthread_create(&thread, NULL, napper, argv[1]);
	pthread_create(&thread, NULL, reporter, NULL);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	raiser();
}
