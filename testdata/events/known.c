// Does a known number of things from known call chains. The first argument chooses which.
#define _GNU_SOURCE
#define _SDT_HAS_SEMAPHORES 1
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// The empty statement after each call keeps it from being a tail call.
#define FRAME __attribute__((noipa))
#define STAY __asm__ volatile("" ::: "memory")

void *volatile kept;

FRAME void allocate(size_t size, long times)
{
	for (long i = 0; i < times; i++) {
		kept = malloc(size);
		free(kept);
	}
}

FRAME void small(long times) { allocate(24, times); STAY; }
FRAME void large(long times) { allocate(5000, times); STAY; }

FRAME void *in_thread(void *unused)
{
	allocate(100, 50);
	STAY;
	return unused;
}

static long long nanoseconds(clockid_t clock)
{
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

// Prints how long the sleeps really took.
FRAME void nap(const char *name, int times, int milliseconds)
{
	long long start = nanoseconds(CLOCK_MONOTONIC);
	while (times--)
		usleep(1000 * milliseconds);
	printf("%s %lld\n", name, nanoseconds(CLOCK_MONOTONIC) - start);
}

FRAME void short_naps(void) { nap("short_naps", 10, 30); STAY; }
FRAME void long_nap(void) { nap("long_nap", 1, 500); STAY; }

FRAME void work(void)
{
	long long start = nanoseconds(CLOCK_MONOTONIC), end = nanoseconds(CLOCK_THREAD_CPUTIME_ID) + 300000000;
	while (nanoseconds(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile int i = 0; i < 100000; i++) {
		}
	printf("work %lld\n", nanoseconds(CLOCK_MONOTONIC) - start);
}

FRAME void touch(volatile char *memory, int pages)
{
	for (int i = 0; i < pages; i++)
		memory[i * 4096] = 1;
}

FRAME void fault(int pages)
{
	char *memory = mmap(0, pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(memory, pages * 4096, MADV_NOHUGEPAGE);
	touch(memory, 0);
	touch(memory, pages);
	STAY;
}

FRAME void emit(int fd, int times)
{
	while (times--)
		if (write(fd, "seven b", 7) != 7)
			abort();
}

FRAME void in_child(int fd) { emit(fd, 20); STAY; }

__attribute__((section(".probes"))) unsigned short shop_sale_semaphore;
int stock = -3;

FRAME void sell(long *price, int count)
{
	if (shop_sale_semaphore)
		STAP_PROBE4(shop, sale, count, *price, stock, 9);
}

int main(int argc, char **argv)
{
	const char *what = argv[1];
	if (!strcmp(what, "malloc")) {
		pthread_t thread;
		pthread_create(&thread, 0, in_thread, 0);
		pthread_join(thread, 0);
		small(3000);
		large(700);
	} else if (!strcmp(what, "flood")) {
		small(atol(argv[2]));
	} else if (!strcmp(what, "sleep")) {
		short_naps();
		work();
		long_nap();
	} else if (!strcmp(what, "fault")) {
		fault(1000);
	} else if (!strcmp(what, "write")) {
		int fd = open("/dev/null", O_WRONLY);
		emit(fd, 100);
		if (!fork()) {
			in_child(fd);
			_exit(0);
		}
		wait(0);
	} else if (!strcmp(what, "sale")) {
		long price = 40;
		for (int i = 0; i < 10; i++)
			sell(&price, 2);
	} else if (!strcmp(what, "work")) {
		for (;;)
			work();
	} else if (!strcmp(what, "wait")) {
		puts("ready");
		fflush(stdout);
		while (getchar() != EOF)
			small(5);
	}
	return argc < 2;
}
