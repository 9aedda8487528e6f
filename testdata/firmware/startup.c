// Start-up code that nothing calls: the vector table names it, or start.S jumps to it.
#include "firmware.h"

void z_cstart(void);

static volatile long sink;

// start.S may jump here too, which does not make it a root.
KEEP void idle(void)
{
	print("ready\n");
	while (sink >= 0)
		__asm__ volatile("wfi");
}

int main(void)
{
	idle();
	return sink;
}

KEEP void start_in_c(void)
{
	z_cstart();
	for (;;)
		;
}

#ifdef BY_TAIL_CALL
KEEP void start_by_tail_call(void) { start_in_c(); }
#endif
