/* Two programs with the same code at the same addresses, under different names. The first takes 100 page
 * faults and runs the second, which is built with SECOND and takes 700.
 *
 * The first stops its parent, the recorder, and floods each CPU with mappings before the exec. With
 * ON_CUE it waits for a line of input instead, and the second stays alive. */
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

#ifdef SECOND
#define program second_program
static volatile int is_first = -1, faults = 700;
#else
#define program first_program
static volatile int is_first = 1, faults = 100;
#endif

KEEP static void touch(volatile char *pages, int count)
{
	for (int i = 0; i < count; i++)
		pages[i * 4096] = 1;
}

KEEP static void program(char *pages, int count)
{
	touch(pages, count);
}

KEEP static void flood(void)
{
	cpu_set_t allowed, one;

	sched_getaffinity(0, sizeof allowed, &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (CPU_ISSET(cpu, &allowed) && !sched_setaffinity(0, sizeof one, &one))
			for (int i = 0; i < 5000; i++)
				munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
	}
}

int main(int argc, char **argv)
{
	char *pages = mmap(NULL, faults * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, faults * 4096, MADV_NOHUGEPAGE);
	if (is_first > 0) {
#ifdef ON_CUE
		puts("ready");
		fflush(stdout);
		getchar();
#else
		kill(getppid(), SIGSTOP);
		usleep(100000);
#endif
	}
	program(pages, faults);
	if (is_first > 0) {
#ifndef ON_CUE
		flood();
#endif
		return execv(argv[1], argv + 1);
	}
#ifdef ON_CUE
	prctl(PR_SET_NAME, "done");
	pause();
#endif
	return 0;
}
