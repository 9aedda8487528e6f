#include "../spin.h"

KEEP void near_middle(double seconds)
{
	spin(seconds);
}

KEEP __attribute__((section(".far"))) void far_outer(double seconds)
{
	near_middle(seconds);
}

int main(int argc, char **argv)
{
	far_outer(seconds_from(argc, argv));
	return 0;
}
