/* The linker drops wrong_discarded but keeps its debug data, at address 0. It is large enough to
   reach over all of the real code from there. */
volatile unsigned sink;

static inline __attribute__((always_inline)) void wrong_inlined(void)
{
	__asm__ volatile(".fill 30000, 1, 0x90");
}

void wrong_discarded(void) { wrong_inlined(); }

int main(void) { return sink; }
