// Loops for ever over exceptions: from both stacks, with padded frames, nested, and with floating-point state.
#include "../firmware.h"

#define INTERRUPT_CONTROL REGISTER(uint32_t, 0xe000ed04)
#define SVC_PRIORITY REGISTER(uint8_t, 0xe000ed1f)

static volatile long sink;

KEEP void leaf(void) { sink++; }

void svc_handler(void)
{
	leaf();
	if (sink & 2) {
		INTERRUPT_CONTROL = 1 << 26; // SysTick
		__asm__ volatile("dsb; isb");
	}
	leaf();
	sink++;
}

KEEP void from_leaf(void) { __asm__ volatile("svc 0"); }

KEEP void from_variable_frame(long n)
{
	volatile char array[(n & 15) + 1];

	array[0] = n;
	__asm__ volatile("svc 0");
	from_leaf();
	sink += array[0];
}

KEEP void from_odd_frame(void)
{
	__asm__ volatile("svc 0" : : : "r4", "r5", "r6");
}

KEEP void raise_all(void)
{
#ifdef __ARM_FP
	static volatile float real;

	real += 1;
#endif
	from_leaf();
	from_variable_frame(sink);
	from_odd_frame();
	sink++;
}

KEEP void app(void)
{
	for (;;)
		raise_all();
}

int main(void)
{
	static struct k_thread thread;
	static STACK(app_stack);

	SVC_PRIORITY = 0x80;
	raise_all();
	// Goes on with the process stack, which a thread would have had from the start.
	thread_create(&thread, "app", app_stack, app);
	thread_switch(&thread);
	return 0;
}
