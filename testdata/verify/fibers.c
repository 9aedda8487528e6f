// Two stacks that take turns.
#include <ucontext.h>

static ucontext_t scheduler, fiber;
static volatile int sink;

__attribute__((noinline)) static void yield(void)
{
	swapcontext(&fiber, &scheduler);
	sink++;
}

static void run(void)
{
	for (int i = 0; i < 3; i++)
		yield();
}

int main(void)
{
	static char stack[1 << 16];
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
	fiber.uc_link = &scheduler;
	makecontext(&fiber, run, 0);
	for (int i = 0; i < 4; i++)
		swapcontext(&scheduler, &fiber);
	return 0;
}
