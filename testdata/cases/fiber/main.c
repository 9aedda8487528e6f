#include "../spin.h"
#include <ucontext.h>

static double duration;

KEEP void outer(void)
{
	spin(duration);
}

KEEP void fiber(void)
{
	outer();
}

int main(int argc, char **argv)
{
	ucontext_t home, away;

	duration = seconds_from(argc, argv);
	getcontext(&away);
	away.uc_stack = (stack_t){.ss_sp = malloc(64 << 10), .ss_size = 64 << 10};
	away.uc_link = &home;
	makecontext(&away, fiber, 0);
	return swapcontext(&home, &away);
}
