/* Native code that Python calls through ctypes, and that calls it back. */
#include <unistd.h>

static volatile long sink;

__attribute__((noipa)) static void burn(void)
{
	for (int i = 0; i < 2000; i++)
		sink++;
}

void call_back(void (*callback)(void))
{
	burn();
	callback();
	sink++;
}

void block(void)
{
	for (;;)
		pause();
}
