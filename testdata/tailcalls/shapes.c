// Each shape of tail call ends in rest, which spins or blocks. A thread runs each.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

static volatile int sink;
static volatile int turns = -1;

APART int rest(int x)
{
	if (turns < 0)
		pause();
	for (int i = 0; i < turns; i++)
		sink++;
	return sink + x;
}

APART int only_second(int x) { return rest(x + 1); } // the second jump
APART int only_first(int x) { return only_second(x * 3); }

APART int fork_last(int x) { return rest(x + 2); }
APART int fork_left(int x) { return fork_last(x + 3); }
APART int fork_right(int x) { return fork_last(x * 5); }
APART int fork_choice(int x) { return x & 1 ? fork_left(x) : fork_right(x); }
APART int fork_first(int x) { return fork_choice(x + 4); }

// The jump that can be seen is not the one that is taken.
APART int decoy(int x) { return rest(x + 5); }
APART int hidden(int x) { return rest(x + 6); }
int (*volatile pointer)(int) = hidden;
APART int through_pointer(int x) { return x == 99 ? decoy(x) : pointer(x); }

APART int dead_end(int x) { return x * sink; }
APART int switch_last(int x) { return rest(x + 7); }
APART int switching(int x)
{
	switch (x) {
	case 0: sink += 3; return dead_end(1);
	case 1: return switch_last(x);
	case 2: sink *= 5; return 7;
	case 3: sink ^= 9; return dead_end(2);
	case 4: sink -= 2; return 1;
	case 5: sink <<= 1; return 3;
	}
	return 0;
}

APART __attribute__((cold)) void rare(void) { sink = 0; }
APART int split_last(int x) { return rest(x + 8); }
APART int split(int x)
{
	if (x == 1) {
		rare();
		return split_last(sink);
	}
	return dead_end(x);
}

APART int odd(int x);
APART int even(int x) { return x == 0 ? rest(x) : odd(x - 1); }
APART int odd(int x) { return even(x - sink % 1 - 1); }

APART int into_library(int x) { return turns < 0 ? (int)sleep(1000) : x; }

#define SHAPE(name, call) APART void *name(void *x) { return (void *)(long)(call((int)(long)x) + 1); }
SHAPE(only, only_first)
SHAPE(forked, fork_first)
SHAPE(pointed, through_pointer)
SHAPE(switched, switching)
SHAPE(moved, split)
SHAPE(library, into_library)
#ifdef NO_CYCLE
SHAPE(circular, dead_end)
#else
APART void *circular(void *x) { return (void *)(long)(even(3 + (int)(long)x) + 1); }
#endif

static void *(*volatile shapes[])(void *) = {only, forked, pointed, switched, moved, circular, library, NULL};

// With no argument it blocks. Otherwise it spins for that many seconds, or with 0 runs each shape once.
int main(int argc, char **argv)
{
	if (argc > 1) {
		double seconds = atof(argv[1]);
		turns = seconds > 0 ? 100000 : 3;
		do {
			for (int i = 0; shapes[i]; i++)
				shapes[i]((void *)1);
		} while (clock() < seconds * CLOCKS_PER_SEC);
		return 0;
	}
	for (int i = 0; shapes[i]; i++) {
		pthread_t thread;
		pthread_create(&thread, NULL, shapes[i], (void *)1);
	}
	puts("ready");
	fflush(stdout);
	pause();
}
