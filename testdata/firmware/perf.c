// A sampler that runs in the timer interrupt, and prints as Zephyr's "perf printbuf" does.
#include "firmware.h"

#define PROMPT "\033[1;32muart:~$ \033[m"
#define WIPE_PROMPT "\033[8D\033[J"

enum { MAX_DEPTH = 32 };

static word buffer[32768];
static size_t used;
static volatile unsigned wanted;

// The interval varies, so that it cannot keep step with the program's loop.
static void set_timer(void)
{
	static uint32_t seed = 1;

	seed = seed * 1664525 + 1013904223;
	cpu_set_timer(4096 + (seed >> 20));
}

void perf_record(unsigned samples)
{
	print(PROMPT "perf record 1000 999\nEnabled perf\n" PROMPT);
	wanted = samples;
	set_timer();
}

bool perf_running(void) { return wanted > 0; }

void perf_tick(const struct frame *frame)
{
	if (wanted == 0 || used + 1 + MAX_DEPTH > LENGTH(buffer)) {
		wanted = 0;
		cpu_set_timer(0);
		return;
	}
	buffer[used] = cpu_walk(frame, &buffer[used + 1], MAX_DEPTH);
	used += 1 + buffer[used];
	wanted--;
	set_timer();
}

void perf_print(void)
{
	print(WIPE_PROMPT "Perf done!\n" PROMPT "perf printbuf\nPerf buf length ");
	print_decimal(used);
	print("\n");
	for (size_t i = 0; i < used; i++) {
		print_hex(buffer[i], 16);
		print("\n");
	}
	used = 0;
}
