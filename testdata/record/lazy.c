/* Under LD_BIND_NOT, every call goes through the dynamic linker's resolver. */
#include "../cases/spin.h"
#include <sched.h>

KEEP void caller(void)
{
	for (int i = 0; i < 1000; i++)
		sink += sched_getcpu();
}

int main(int argc, char **argv)
{
	for (double end = now() + seconds_from(argc, argv); now() < end;)
		caller();
	return 0;
}
