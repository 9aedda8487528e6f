// Spins with one frame of ROOM bytes, which reaches far past the limit of the main stack.
#include "firmware.h"

KEEP void huge_frame(void)
{
	volatile char room[ROOM];

	room[0] = 0;
	print("ready\n");
	while (room[0] == 0)
		;
}

int main(void)
{
	_kernel.current = NULL;
	huge_frame();
	return 0;
}
