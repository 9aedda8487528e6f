// A thread recurses until it is in the variable below its stack, and faults there. With HANG it spins instead.
// With MAIN_STACK it is no thread, and the linker's symbols give the limit.
#include "firmware.h"

static volatile long sink;

KEEP void too_deep(void)
{
#ifdef HANG
	print("ready\n");
	while (sink >= 0)
		;
#endif
	__asm__ volatile(FAULT);
}

KEEP void recurse(word limit)
{
	volatile char room[1000];

	room[0] = 0;
	if ((word)room + 200 < limit)
		too_deep();
	else
		recurse(limit);
	sink += room[0];
}

KEEP void app(void)
{
	recurse(_kernel.current->stack_info.start);
	sink++;
}

int main(void)
{
#ifdef MAIN_STACK
	extern char __StackLimit[];

	_kernel.current = NULL;
	recurse((word)__StackLimit);
#else
	static struct k_thread thread;
	static STACK(one);
	static STACK(other);

	thread_create(&thread, "app", (word)one > (word)other ? one : other, app);
	thread_switch(&thread);
#endif
	return sink;
}
