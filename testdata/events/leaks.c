// Allocates in known ways. The first argument chooses which. Each function that leaks is named leak_*.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))

enum { PAGE = 4096 };

static void *volatile sink;
static volatile size_t too_much = (size_t)1 << 47;

KEPT void leak_malloc(void)
{
	for (int i = 0; i < 100; i++)
		sink = malloc(24 + i);
}

KEPT void leak_large(void) { sink = malloc(3 << 20); }
KEPT void leak_calloc(void) { sink = calloc(7, 1001); }
KEPT void leak_strdup(void) { sink = strdup("twelve bytes"); }
KEPT void leak_aligned_alloc(void) { sink = aligned_alloc(64, 640); }
KEPT void leak_memalign(void) { sink = memalign(256, 777); }

KEPT void leak_posix_memalign(void)
{
	void *block;
	if (!posix_memalign(&block, 128, 555))
		sink = block;
}

KEPT void *freed_by_realloc(void) { return malloc(100); }

KEPT void leak_realloc(void)
{
	void *block = freed_by_realloc();
	for (size_t size = 101; size < 2 << 20; size *= 3)
		block = realloc(block, size);
	sink = realloc(block, 4321);
}

KEPT void leak_realloc_of_null(void) { sink = realloc(sink = NULL, 99); }
KEPT void *leak_that_stays(void) { return malloc(333); }

KEPT void failures(void)
{
	sink = realloc(leak_that_stays(), too_much);
	sink = malloc(too_much);
	sink = calloc(too_much, too_much);
}

KEPT void freed_at_once(long rounds)
{
	for (long i = 0; i < rounds; i++)
		free(sink = malloc(16 + i % 64 * 100));
}

KEPT void *freed_by_another_thread(void *unused) { return malloc(5000); }
KEPT void *leak_in_thread(void *unused) { return sink = malloc(6000); }

static void *in_thread(void *(*function)(void *))
{
	pthread_t thread;
	void *result;
	if (pthread_create(&thread, NULL, function, NULL) || pthread_join(thread, &result))
		abort();
	return result;
}

static void blocks(void)
{
	leak_malloc();
	leak_large();
	leak_calloc();
	leak_strdup();
	leak_aligned_alloc();
	leak_memalign();
	leak_posix_memalign();
	leak_realloc();
	leak_realloc_of_null();
	failures();
	freed_at_once(500);
	free(in_thread(freed_by_another_thread));
	in_thread(leak_in_thread);
}

static inline __attribute__((always_inline)) char *map(void *at, size_t pages, int protection, int flags)
{
	return mmap(at, pages * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

KEPT char *map_kept(size_t pages) { return map(NULL, pages, PROT_WRITE, 0); }
KEPT char *map_with_hole(size_t pages) { return map(NULL, pages, PROT_WRITE, 0); }
KEPT char *map_freed(size_t pages) { return map(NULL, pages, PROT_WRITE, 0); }
KEPT char *map_reserved(size_t pages) { return map(NULL, pages, PROT_NONE, 0); }
KEPT char *map_over(void *at, size_t pages) { return map(at, pages, PROT_WRITE, MAP_FIXED); }
KEPT char *map_grown(void *old, size_t from, size_t to) { return mremap(old, from * PAGE, to * PAGE, MREMAP_MAYMOVE); }

static void mappings(void)
{
	char *kept = map_kept(16);
	map_grown(kept, 16, too_much / PAGE);
	char *holed = map_with_hole(64);
	munmap(holed + 16 * PAGE, 16 * PAGE - 1);
	map_over(holed + 48 * PAGE, 16);
	munmap(map_freed(32), 32 * PAGE);
	map_reserved(32);
	map_grown(map_freed(16), 16, 1024);
}

KEPT void *leak_before_fork(void) { return malloc(1000); }
KEPT void leak_in_child(void) { sink = malloc(2000); }
KEPT void *freed_by_parent(void) { return malloc(3000); }
KEPT void freed_by_exec(void) { sink = malloc(4000), sink = map_freed(16); }
KEPT void leak_after_exec(void) { sink = malloc(5000); }

static char *self;

static void *exec_self(void *unused)
{
	freed_by_exec();
	execl(self, self, "executed", NULL);
	abort();
}

static void family(void)
{
	void *inherited = leak_before_fork(), *own = freed_by_parent();
	for (int i = 0; i < 3; i++) {
		if (fork())
			continue;
		if (i == 1)
			exec_self(NULL);
		if (i == 2)
			in_thread(exec_self);
		leak_in_child();
		free(inherited);
		_exit(0);
	}
	while (wait(NULL) > 0)
		;
	free(own);
}

KEPT void leak_many(size_t size, size_t total)
{
	for (size_t held = 0; held < total; held += size)
		sink = malloc(size);
}

KEPT void leak_small(void) { leak_many(1000, 50000000); }
KEPT void leak_medium(void) { leak_many(16000, 50000000); }
KEPT void leak_huge(void) { leak_many(1000000, 50000000); }

// Each block that leaks lies between the same two that do not, which would mislead a sampler that counts bytes.
KEPT void leak_in_step(void)
{
	for (int i = 0; i < 12208; i++) {
		sink = malloc(4096);
		free(freed_by_parent());
		free(malloc(16384 - 4096 - 3000));
	}
}

static void *churn(void *unused)
{
	static void *volatile slots[64];
	for (unsigned i = 0;; i++)
		free(__atomic_exchange_n(&slots[i % 64], realloc(malloc(1 + i % 5000), 1 + i % 9000), __ATOMIC_ACQ_REL));
}

KEPT void *outlives_main(void *block)
{
	usleep(600000);
	free(block);
	exit(0);
}

// Fills the recorder's ring with deep stacks while that is stopped, and then frees what it has.
KEPT void flood(long unmappings)
{
	for (int i = 0; i < 1000; i++) // the recorder has a part in a new program's first system calls
		getppid();
	void *early = freed_by_parent(), *mapped = map_freed(16);
	kill(getppid(), SIGSTOP);
	char room[200000];
	sink = memset(room, 1, sizeof room);
	freed_at_once(2000);
	while (unmappings-- > 0)
		munmap(NULL, PAGE);
	free(early);
	munmap(mapped, 16 * PAGE);
	kill(getppid(), SIGCONT);
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	pthread_t thread;
	self = argv[0];
	if (!strcmp(mode, "blocks")) {
		blocks();
	} else if (!strcmp(mode, "mappings")) {
		mappings();
	} else if (!strcmp(mode, "family")) {
		family();
	} else if (!strcmp(mode, "executed")) {
		leak_after_exec();
	} else if (!strcmp(mode, "much")) {
		leak_small();
		leak_medium();
		leak_huge();
		leak_in_step();
	} else if (!strcmp(mode, "rounds")) {
		freed_at_once(atol(argv[2]));
	} else if (!strcmp(mode, "churn")) {
		pthread_create(&thread, NULL, churn, NULL);
		puts("ready");
		fflush(stdout);
		churn(NULL);
	} else if (!strcmp(mode, "flood")) {
		flood(atol(argv[2]));
	} else if (!strcmp(mode, "lonely")) {
		pthread_create(&thread, NULL, outlives_main, malloc(100));
		pthread_exit(NULL);
	}
}
