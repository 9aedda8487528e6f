// Takes the fault that the word at CHOICE names, prints the address of the instruction that fails, and waits in the handler.
#include "../firmware.h"

#define CHOICE REGISTER(word, 0x20100000)
#define SYSTEM(offset) REGISTER(uint32_t, 0xe000ed00 + offset)
#define FORBIDDEN 0x20200000
#define UNMAPPED 0x70000000

enum { VECTORS = 8, TRAPS = 0x14, PRIORITIES = 0x18, ENABLED = 0x24, MPU_CONTROL = 0x94, MPU_BASE = 0x9c, MPU_ACCESS = 0xa0 };

static volatile long sink;
static volatile word pc;

// Notes where an instruction is, and runs it with a value in r0.
#define FAIL(instruction, value) \
	__asm__ volatile(".syntax unified; mov r0, %1; adr r1, 1f; str r1, [%0]; b 1f; .balign 4; 1: " instruction : : "r"(&pc), "r"(value) : "r0", "r1", "memory")

KEEP static void handler(void)
{
	print_field("pc 0x", pc);
	print("\nready\n");
	while (sink >= 0)
		__asm__ volatile("wfi");
}

KEEP static void failing_interrupt(void)
{
	FAIL("udf 0", 0);
	sink++;
}

KEEP static void service(void)
{
	if (CHOICE == 12)
		__asm__ volatile("bx %0" : : "r"(0xfffffff5));
	if (CHOICE == 13 || CHOICE == 14)
		__asm__ volatile("msr psp, %0; bx %1" : : "r"(CHOICE == 13 ? UNMAPPED : FORBIDDEN), "r"(0xfffffffd));
	REGISTER(uint32_t, 0xe000e100) = REGISTER(uint32_t, 0xe000e200) = 1 << 5;
	__asm__ volatile("dsb; isb");
	sink++;
}

#define ON_STACK(top) __asm__ volatile("msr psp, %0; msr control, %1; isb; svc 0" : : "r"(top), "r"(2))

KEEP static void fail(void)
{
	switch (CHOICE) {
	case 0: FAIL("udf 0", 0); break;
	case 1: FAIL("udiv r0, r0, r0", 0); break;
	case 2: FAIL("ldrd r0, r1, [r0]", 0x20000001); break;
	case 3: FAIL(".inst.w 0xee100a10", 0); break; // vmov r0, s0
	case 4: pc = (word)handler & ~1, ((void (*)(void))pc)(); break;
	case 5: FAIL("ldr r0, [r0]", UNMAPPED + 8); break;
	case 6: pc = UNMAPPED, ((void (*)(void))(UNMAPPED + 1))(); break;
	case 7: FAIL("str r0, [r0]", FORBIDDEN + 16); break;
	case 8: pc = FORBIDDEN, ((void (*)(void))(FORBIDDEN + 1))(); break;
	case 9: SYSTEM(ENABLED) = 0; FAIL("ldr r0, [r0]", UNMAPPED + 8); break;
	case 10: ON_STACK(UNMAPPED + 64); break;
	case 11: ON_STACK(FORBIDDEN + 64); break;
	case 15: FAIL("bkpt 0", 0); break;
	default: __asm__ volatile("svc 0");
	}
	sink++;
}

int main(void)
{
	static void (*vectors[32])(void) __attribute__((aligned(256)));

	for (int i = 3; i <= 6; i++)
		vectors[i] = handler;
	vectors[11] = service;
	vectors[16 + 5] = failing_interrupt;
	SYSTEM(VECTORS) = (word)vectors;
	SYSTEM(TRAPS) |= 1 << 4;
	SYSTEM(ENABLED) = 7 << 16;
	SYSTEM(PRIORITIES + 4) = 0x80u << 24;
	REGISTER(uint8_t, 0xe000e400 + 5) = 0x40;
	SYSTEM(MPU_BASE) = FORBIDDEN | 1 << 4;
	SYSTEM(MPU_ACCESS) = 1 << 28 | 11 << 1 | 1;
	SYSTEM(MPU_CONTROL) = 5;
	__asm__ volatile("dsb; isb");
	fail();
	return sink;
}
