volatile unsigned sink;

__attribute__((noinline)) void leaf(int n) { sink += n; }

/* Only link-time optimization can inline this into another unit. */
unsigned across(unsigned n) { return sink * n + 13; }
