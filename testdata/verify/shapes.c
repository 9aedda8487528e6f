// Every shape of frame that a C compiler makes, and every way for C to leave one.
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static volatile long sink;

KEEP long leaf(long n) { return sink += n; }

KEEP void touch(volatile void *p) { *(volatile char *)p = 1; }

KEEP long eight(long a, long b, long c, long d, long e, long f, long g, long h)
{
	return leaf(a + b + c + d) + e + f + g + h;
}

KEEP long tail(long n) { return n & 1 ? leaf(n) : eight(n, 1, 2, 3, 4, 5, 6, 7); }

KEEP long shrink_wrapped(long n)
{
	if (n % 3)
		return n;
	return leaf(n) * tail(n) + n;
}

KEEP long frameless_switch(long n)
{
	switch (n % 7) {
	case 0: return sink * 3;
	case 1: return leaf(n);
	case 2: return sink ^ n;
	case 3: return leaf(n) + leaf(1);
	case 4: return sink - 9;
	case 5: return tail(n);
	default: return 0;
	}
}

KEEP long interpret(long n)
{
	static void *const operations[] = {&&add, &&call, &&twice, &&end};
	static volatile unsigned char program[] = {0, 1, 2, 0, 2, 1, 3};
	volatile unsigned char *pc = program;

	goto *operations[*pc++];
add:
	n += sink;
	goto *operations[*pc++];
call:
	switch (n & 7) {
	case 0: n += leaf(1); break;
	case 1: n ^= tail(2); break;
	case 2: n -= sink; break;
	case 3: n += eight(1, 2, 3, 4, 5, 6, 7, n); break;
	case 4: n += 11; break;
	}
	goto *operations[*pc++];
twice:
	n = (n & 0xffff) * 2 + 1;
	goto *operations[*pc++];
end:
	return n;
}

KEEP long variable(long n)
{
	for (long i = 1; i < 3; i++) {
		char array[n * i + 1];
		touch(array);
	}
	touch(alloca(n + 1));
	return leaf(n);
}

KEEP long realigned(long n)
{
	_Alignas(128) char block[128];
	touch(block);
	return n + block[0];
}

KEEP long realigned_variable(long n, long b, long c, long d, long e, long f, long g)
{
	_Alignas(64) char block[64];
	touch(block);
	touch(alloca(n + 1));
	return eight(n, b, c, d, e, f, g, block[0]) + 1;
}

// With -fstack-clash-protection this probes its frame in a loop.
KEEP long large(long n)
{
	char block[70000];
	touch(block);
	return n + block[0];
}

KEEP long variadic(int count, ...)
{
	va_list list;
	long sum = 0;
	va_start(list, count);
	while (count--)
		sum += leaf(va_arg(list, long));
	va_end(list);
	return sum;
}

KEEP long recurse(long n) { return n ? recurse(n - 1) ^ leaf(n) : 0; }

KEEP __attribute__((cold)) void rare(long n) { sink ^= n; }

KEEP long split(long n)
{
	long first = leaf(n);
	if (__builtin_expect(n % 4 == 1, 0)) {
		rare(first);
		first += leaf(n + 1);
	}
	return first + leaf(n);
}

static jmp_buf escape;

KEEP _Noreturn void fail(long a, long b, long c, long d, long e, long f, long g)
{
	sink = a + b + c + d + e + f + g;
	longjmp(escape, 1);
}

KEEP long risky(long n)
{
	if (leaf(n), n & 1)
		fail(1, 2, 3, 4, 5, 6, n);
	return leaf(n) + 1;
}

KEEP long protected(long n) { return setjmp(escape) ? 0 : risky(n) + 1; }

static sigjmp_buf out_of_handler;

KEEP static void handler(int signal)
{
	if (leaf(signal), signal == SIGSEGV)
		siglongjmp(out_of_handler, 1);
}

KEEP void signals(void)
{
	static char other_stack[1 << 16];
	sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
	raise(SIGUSR1);
	raise(SIGWINCH);
	if (!sigsetjmp(out_of_handler, 1))
		touch(NULL);
}

KEEP static int compare(const void *a, const void *b) { return leaf(0), *(const int *)a - *(const int *)b; }

KEEP long library(long n)
{
	int values[] = {5, n, 3, 8, 1};
	char text[64];
	struct timespec now;
	qsort(values, 5, sizeof values[0], compare);
	snprintf(text, sizeof text, "%d %s", values[1], "of");
	clock_gettime(CLOCK_MONOTONIC, &now);
	free(strdup(text));
	return strtol(text, NULL, 10);
}

KEEP void *work(void *rounds)
{
	for (long n = 0; n < (long)rounds; n++) {
		sink += shrink_wrapped(n) + frameless_switch(n) + interpret(n) + variable(n) + realigned(n);
		sink += realigned_variable(n, 1, 2, 3, 4, 5, 6) + large(n) + variadic(7, n, 1L, 2L, 3L, 4L, 5L, 6L);
		sink += recurse(n % 5) + split(n) + protected(n);
	}
	return (void *)library((long)rounds);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	pthread_create(&thread, NULL, work, (void *)2);
	pthread_join(thread, NULL);
	work((void *)(argc > 1 ? atol(argv[1]) : 8));
	signals();
	if (vfork() == 0)
		_exit(0);
	wait(NULL);
	exit(0);
}
