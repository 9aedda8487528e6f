/* Built with frame pointers, the leaf is half prologue and epilogue. */
#include "../cases/spin.h"

KEEP void leaf(void)
{
	__asm__ volatile("" ::: "rbx", "r12");
}

KEEP void middle(void)
{
	for (int i = 0; i < 100000; i++)
		leaf();
}

KEEP void outer(double seconds)
{
	for (double end = now() + seconds; now() < end;)
		middle();
}

int main(int argc, char **argv)
{
	outer(seconds_from(argc, argv));
	return 0;
}
