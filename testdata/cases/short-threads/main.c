#include "../spin.h"
#include <pthread.h>

KEEP void *worker(void *unused)
{
	spin(0.01);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t t;

	for (double end = now() + seconds_from(argc, argv); now() < end;) {
		if (pthread_create(&t, NULL, worker, NULL) || pthread_join(t, NULL))
			return 1;
	}
	return 0;
}
