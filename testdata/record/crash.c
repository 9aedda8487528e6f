#include "../cases/spin.h"

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		spin(0);
	*(volatile int *)NULL = 1;
	__builtin_trap();
}
