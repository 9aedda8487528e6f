// Takes the trap that the word at CHOICE names.
#include "../firmware.h"

#define CHOICE REGISTER(uint32_t, 0x80100000)
#define UNMAPPED 0x0f000000
#define ODD 0x00100001

// Paging is turned on with no page in the table. Only loads and stores use it.
#define WITH_PAGING ".option arch, +zicsr; li t0, -1; csrw pmpaddr0, t0; csrwi pmpcfg0, 31; csrw satp, %1; li t0, 0x20800; csrs mstatus, t0;"

static volatile long sink;

KEEP static void fail(void)
{
	static char table[4096] __attribute__((aligned(4096)));
	word paging = (word)1 << (8 * sizeof(word) - 1) | (word)table >> 12;

	switch (CHOICE) {
	case 0: __asm__ volatile("unimp"); break;
	case 1: __asm__ volatile("ebreak"); break;
	case 2: __asm__ volatile("ecall"); break;
	case 3: sink = REGISTER(int, UNMAPPED + 4); break;
	case 4: REGISTER(int, UNMAPPED + 8) = 0; break;
	case 5: ((void (*)(void))UNMAPPED)(); break;
	case 6: __asm__ volatile("lr.w zero, (%0)" : : "r"(ODD)); break;
	case 7: __asm__ volatile(WITH_PAGING "lw zero, 0(%0)" : : "r"(0x1230), "r"(paging) : "t0"); break;
	case 8: __asm__ volatile(WITH_PAGING "sw zero, 0(%0)" : : "r"(0x4560), "r"(paging) : "t0"); break;
	}
	sink++;
}

int main(void)
{
	fail();
	return sink;
}
