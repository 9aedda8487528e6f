#include "../spin.h"

void by_register(double seconds);

KEEP void clobber_rbx(double seconds)
{
	__asm__ volatile("mov $1, %%ebx" ::: "rbx");
	spin(seconds);
}

int main(int argc, char **argv)
{
	by_register(seconds_from(argc, argv));
	return 0;
}
