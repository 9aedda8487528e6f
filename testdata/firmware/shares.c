// Of the time in spin, light has 1 part in 10, inlined_step 2, recurse 3 and by_pointer 4. The rest of
// the time goes to chatter, whose calls are so short that most samples find a frame half built.
#include "firmware.h"

#ifndef SAMPLES
#define SAMPLES 1000 // in each of two buffers; with 0 it runs for ever and takes none
#endif
#ifndef PART
#define PART 50
#endif

#define NO_TAIL_CALL() __asm__ volatile("")

static volatile long sink;

KEEP void spin(long parts)
{
	for (long i = parts * PART; i > 0; i--)
		sink = i;
}

KEEP void light(void)
{
	spin(1);
	NO_TAIL_CALL();
}

INLINE void inlined_step(void)
{
	spin(2);
	NO_TAIL_CALL();
}

KEEP void medium(void) { inlined_step(); }

KEEP void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		spin(3);
	NO_TAIL_CALL();
}

KEEP void by_pointer(void)
{
	spin(4);
	NO_TAIL_CALL();
}

KEEP void tiny(void) { sink = 0; }

KEEP void relay(void)
{
	tiny();
	sink = 1;
	tiny();
	NO_TAIL_CALL();
}

KEEP void chatter(void)
{
	for (int i = 0; i < PART / 2; i++)
		relay();
	NO_TAIL_CALL();
}

static void (*volatile pointer)(void) = by_pointer;

#ifdef DECOY // for all that the image says, the pointer could be this one
KEEP void decoy(void)
{
	spin(5);
	NO_TAIL_CALL();
}

void (*other_pointer)(void) = decoy;
#endif

KEEP void work(void)
{
	light();
	medium();
	recurse(3);
	pointer();
	chatter();
	NO_TAIL_CALL();
}

KEEP void app(void)
{
	print("*** Booting the truestack fixture ***\n");
	while (SAMPLES == 0)
		work();
	for (int buffers = 0; buffers < 2; buffers++) {
		perf_record(SAMPLES);
		while (perf_running())
			work();
		perf_print();
	}
	print("Halting system\n");
	NO_TAIL_CALL();
}

int main(void)
{
	static struct k_thread thread;
	static STACK(app_stack);

	thread_create(&thread, "app", app_stack, app);
	thread_switch(&thread);
	return 0;
}
