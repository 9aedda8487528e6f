#include "../spin.h"
#include <pthread.h>
#include <unistd.h>

KEEP void wrong_outer(double seconds)
{
	spin(seconds);
}

static void *replace(void *argv)
{
	execv(REAL, argv);
	exit(1);
}

int main(int argc, char **argv)
{
	pthread_t t;

	return pthread_create(&t, NULL, replace, argv) || pthread_join(t, NULL);
}
