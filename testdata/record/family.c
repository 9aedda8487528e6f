/* Some threads and children exist before it prints "ready", and others keep starting. */
#include "../cases/spin.h"
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

KEEP void *old_thread(void *unused)
{
	for (;; usleep(10000))
		spin(0.005);
}

KEEP void *new_thread(void *unused)
{
	spin(0.005);
	return unused;
}

KEEP void old_child(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;; usleep(10000))
		spin(0.005);
}

KEEP void new_child(void)
{
	spin(0.005);
	_exit(0);
}

int main(void)
{
	pthread_t t;

	if (fork() == 0)
		old_child();
	pthread_create(&t, NULL, old_thread, NULL);
	puts("ready");
	for (fflush(stdout);; wait(NULL)) {
		pthread_create(&t, NULL, new_thread, NULL);
		pthread_join(t, NULL);
		if (fork() == 0)
			new_child();
	}
}
