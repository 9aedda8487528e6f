// A WebAssembly module that spins, and calls back into JavaScript.
#ifndef LEAF
#define LEAF stir
#endif

__attribute__((import_name("report"))) void report(unsigned);

__attribute__((noinline)) static unsigned LEAF(unsigned x, unsigned rounds)
{
	for (unsigned i = 0; i < rounds; i++)
		x = x * 33 + (x >> 5) + i;
	report(x);
	return x;
}

__attribute__((export_name("churn"))) unsigned churn(unsigned seed, unsigned rounds)
{
	return LEAF(seed, rounds) + 1;
}
