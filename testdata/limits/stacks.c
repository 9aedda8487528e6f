/* Nests a signal handler on each of STACKS stacks of their own, and waits below FRAMES frames of 128 KiB on the last. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FRAME_SIZE = 128 << 10, STACK_SIZE = (FRAMES + 8) * FRAME_SIZE, AUTODISARM = (int)(1U << 31) };

__attribute__((noipa)) static int descend(int left)
{
	volatile char room[FRAME_SIZE];
	room[0] = 0;
	if (left == 1) {
		puts("ready");
		fflush(stdout);
		pause();
	}
	return descend(left - 1) + room[0];
}

static void nest(int signal)
{
	static int stacks;
	if (stacks++ == STACKS)
		descend(FRAMES);
	void *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(stack, STACK_SIZE, MADV_NOHUGEPAGE); /* nearly all of it stays untouched */
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_SIZE, .ss_flags = AUTODISARM}, NULL);
	raise(signal);
}

int main(void)
{
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = nest, .sa_flags = SA_ONSTACK | SA_NODEFER}, NULL);
	nest(SIGUSR1);
}
