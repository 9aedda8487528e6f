#include "../spin.h"
#include <signal.h>
#include <unistd.h>

void traps_at_once(void);

static double duration;

KEEP void handler(int sig)
{
	spin(duration);
	_exit(0);
}

KEEP void outer(void)
{
	traps_at_once();
}

int main(int argc, char **argv)
{
	duration = seconds_from(argc, argv);
	signal(SIGILL, handler);
	outer();
	return 1;
}
