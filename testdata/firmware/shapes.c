// Loops for ever over the shapes of frame that a C compiler makes.
#include <stdarg.h>

#include "firmware.h"

static volatile long sink;

KEEP long leaf(long n) { return sink += n; }

KEEP void touch(volatile void *p) { *(volatile char *)p = 1; }

KEEP long leaf_with_locals(long n)
{
	volatile long locals[6];

	for (int i = 0; i < 6; i++)
		locals[i] = n + i;
	return locals[n & 3];
}

KEEP long crowded_leaf(void)
{
	long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink, g = sink, h = sink, i = sink, j = sink;
	long k = sink, l = sink, m = sink, n = sink, o = sink, p = sink, q = sink, r = sink, s = sink, t = sink;

	return (((((((((sink ^ t) * s ^ r) * q ^ p) * o ^ n) * m ^ l) * k ^ j) * i ^ h) * g ^ f) * e ^ d) * c ^ b * a;
}

KEEP long ten(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j)
{
	return leaf(a + b + c + d) + e + f + g + h + i + j;
}

KEEP long tail(long n) { return n & 1 ? leaf(n) : leaf_with_locals(n); }

KEEP long tail_after_call(long n) { return tail(leaf(n) + n); }

KEEP long shrink_wrapped(long n)
{
	if (n & 2)
		return n;
	return leaf(n) * tail(n) + n;
}

KEEP long choose(long n)
{
	switch (n & 7) {
	case 0: return sink * 3;
	case 1: return leaf(n);
	case 2: return sink ^ n;
	case 3: return leaf(n) + leaf(1);
	case 4: return sink - 9;
	case 5: return tail(n);
	case 6: return ten(n, 1, 2, 3, 4, 5, 6, 7, 8, n);
	default: return 0;
	}
}

KEEP long interpret(long n)
{
	static void *const operations[] = {&&add, &&call, &&end};
	static volatile unsigned char program[] = {0, 1, 0, 2};
	volatile unsigned char *pc = program;

	goto *operations[*pc++];
add:
	n += sink;
	goto *operations[*pc++];
call:
	n ^= choose(n);
	goto *operations[*pc++];
end:
	return n;
}

KEEP long variable(long n)
{
	char array[(n & 31) + 1];

	touch(array);
	return leaf(array[0]) + 1;
}

KEEP long realigned(long n)
{
	char array[40] __attribute__((aligned(64)));

	touch(array);
	return array[0] + n;
}

KEEP long large(long n)
{
	char array[4500];

	touch(&array[n & 1023]);
	return array[n & 1023];
}

KEEP long variadic(int count, ...)
{
	long sum = 0;
	va_list args;

	va_start(args, count);
	while (count-- > 0)
		sum += leaf(va_arg(args, long));
	va_end(args);
	return sum;
}

struct triple {
	long a, b, c;
};

KEEP struct triple by_value(long n, long m, struct triple t)
{
	touch(&t);
	return (struct triple){t.c, leaf(n), m};
}

KEEP long recurse(long n) { return n > 0 ? recurse(n - 1) ^ sink : leaf(0); }

KEEP long odd(long n);
KEEP long even(long n) { return n > 0 ? odd(n - 1) ^ sink : 1; }
KEEP long odd(long n) { return n > 0 ? even(n - 1) ^ sink : 0; }

KEEP long through_pointer(long (*function)(long), long n) { return function(n) + 1; }

KEEP long tail_through_pointer(long (*function)(long), long n) { return function(n); }

KEEP __attribute__((noreturn)) void run(void)
{
	for (long n = 0;; n++) {
		sink = tail_after_call(n) + shrink_wrapped(n) + choose(n) + interpret(n) + crowded_leaf();
		sink = variable(n) + realigned(n) + large(n) + variadic(2, n, n) + by_value(n, 1, (struct triple){n, 2, 3}).b;
		sink = recurse(n & 3) + even(n & 3) + through_pointer(tail, n) + tail_through_pointer(choose, n + 1);
	}
}

// Its return address from run lies past its last instruction. With no other call, GCC's -msave-restore
// would not save its own return address at all.
int main(void)
{
	sink = leaf(0);
	run();
}
