/* While it spins, a frame's saved frame pointer points at that same frame. */
#include "../cases/spin.h"

KEEP void cyclic(double seconds)
{
	void *volatile *frame = __builtin_frame_address(0);
	void *saved = *frame;

	*frame = (void *)frame;
	spin(seconds);
	*frame = saved;
}

KEEP void outer(double seconds)
{
	cyclic(seconds);
}

int main(int argc, char **argv)
{
	outer(seconds_from(argc, argv));
	return 0;
}
