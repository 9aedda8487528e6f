#include "../spin.h"

/* The two libraries differ in name and frame size, and in nothing else. */
KEEP static void INNER(void)
{
	volatile char pad[PAD];

	pad[0] = 1;
	spin(0.01);
	sink += pad[0];
}

KEEP void run(void)
{
	INNER();
}
