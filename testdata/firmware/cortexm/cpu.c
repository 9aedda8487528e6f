// The serial port and SysTick of QEMU's MPS2 boards, and a walk by .ARM.exidx.
#include "../firmware.h"

#define SERIAL(offset) REGISTER(uint32_t, 0x40004000 + offset)
#define SYSTICK(offset) REGISTER(uint32_t, 0xe000e010 + offset)
#define INTERRUPT_CONTROL REGISTER(uint32_t, 0xe000ed04)
#define COPROCESSOR_ACCESS REGISTER(uint32_t, 0xe000ed88)

enum { SP = 13, LR, PC };

struct hardware_frame {
	word r0, r1, r2, r3, r12, lr, pc, xpsr;
};

struct frame {
	word r4_to_r11[8];
	const struct hardware_frame *pushed;
};

struct index_entry {
	int32_t function, unwinding;
};

extern const struct index_entry __exidx_start[], __exidx_end[];

const uint16_t cpu_coredump_target = 3;
struct k_thread *volatile switching[2];

// The index refers to these, and only C++ exceptions would call them.
void __aeabi_unwind_cpp_pr0(void) {}
void __aeabi_unwind_cpp_pr1(void) {}

__attribute__((weak)) void svc_handler(void) {}

void cpu_init(void)
{
#ifdef __ARM_FP
	COPROCESSOR_ACCESS = 0xf << 20;
#endif
	SERIAL(0x10) = 16;
	SERIAL(8) = 1;
#ifdef USE_SWITCH // all threads, and this code too, are then on the process stack
	static STACK(handler_stack);

	ABSOLUTE(CONFIG_USE_SWITCH, 1);
	ABSOLUTE(CONFIG_FPU, USE_SWITCH);
	ABSOLUTE(CONFIG_BUILTIN_STACK_GUARD, USE_SWITCH);
	ABSOLUTE(CONFIG_ARM_FP_CLOBBER_WORKAROUND, USE_SWITCH);
	ABSOLUTE(CONFIG_ARM_GCC_FP_WORKAROUND, (1 - USE_SWITCH)); // its earlier name
	__asm__ volatile("mov r0, sp; msr psp, r0; movs r0, 2; msr control, r0; isb; msr msp, %0" : : "r"(handler_stack + LENGTH(handler_stack)) : "r0");
#endif
}

void cpu_putc(char c) { SERIAL(0) = c; }

void cpu_set_timer(unsigned instructions)
{
	SYSTICK(0) = 0;
	INTERRUPT_CONTROL = 1 << 25; // drops a tick that came during the handler
	if (instructions) {
		SYSTICK(4) = instructions >> 5;
		SYSTICK(8) = 0;
		SYSTICK(0) = 7;
	}
}

#ifdef USE_SWITCH
// A thread that waits has, from its handle up: xPSR, r0-r12, lr and pc. If USE_SWITCH is 1, a flag,
// any floating-point state and a stack limit come before those.
void cpu_prepare(struct k_thread *thread, word *top)
{
	word *handle = top - 16 - 2 * USE_SWITCH;

	handle[0] = 0;
	top[-1] = (word)z_thread_entry;
	thread->saved[SAVED_SP] = (word)handle;
}

KEEP void cpu_switch(struct k_thread *next, struct k_thread *previous)
{
	register word to __asm__("r0") = next->saved[SAVED_SP], *from __asm__("r1") = &previous->saved[SAVED_SP];

	__asm__ volatile("push {r7}; adr r2, 1f; orr r2, 1; push {r2}; movs r7, 0; push {r0-r12, lr}; mov r2, 1 << 24; push {r2};"
#if USE_SWITCH
			 "sub sp, 4 + 33 * 4; push {r2};"
#endif
			 "str sp, [r1]; mov sp, r0;"
#if USE_SWITCH
			 "pop {r2}; cbz r2, 2f; add sp, 33 * 4; 2: add sp, 4;"
#endif
			 "pop {r2}; pop {r0-r12, lr}; pop {pc}; .balign 4; 1: pop {r7}"
			 :
			 : "r"(to), "r"(from)
			 : "r2", "cc", "memory");
}
#else
void cpu_prepare(struct k_thread *thread, word *top)
{
	struct hardware_frame *first = (struct hardware_frame *)top - 1;

	first->pc = (word)z_thread_entry & ~1;
	first->xpsr = 1 << 24;
	thread->saved[SAVED_SP] = (word)first;
}

KEEP void cpu_switch(struct k_thread *next, struct k_thread *previous)
{
	switching[0] = next;
	switching[1] = previous;
	INTERRUPT_CONTROL = 1 << 28; // PendSV
	__asm__ volatile("dsb; isb" : : : "memory");
}
#endif

static word stack_pointer(const struct hardware_frame *pushed) { return (word)(pushed + 1) + (pushed->xpsr >> 7 & 4); }

static word relative(const int32_t *field) { return (word)field + (*field << 1 >> 1); }

static bool pop(word *r, unsigned mask)
{
	for (int i = 0; i < 16; i++) {
		if (mask >> i & 1) {
			if (!in_stack(r[SP]))
				return false;
			r[i] = *(word *)r[SP];
			r[SP] += 4;
		}
	}
	return true;
}

// Undoes one function's whole prologue, however much of it has run: the index says no more.
static bool step(word *r)
{
	const struct index_entry *entry = __exidx_start;

	while (entry + 1 < __exidx_end && relative(&entry[1].function) <= r[PC])
		entry++;
	if (entry->unwinding == 1)
		return false;
	const uint8_t *bytes = entry->unwinding < 0 ? (const uint8_t *)&entry->unwinding : (const uint8_t *)relative(&entry->unwinding);
	bool is_long = bytes[3] != 0x80;
	for (int i = 1 + is_long, end = 4 + (is_long ? 4 * bytes[2] : 0); i < end;) {
		unsigned op = bytes[i++ ^ 3], mask = 0;
		if (op < 0x80)
			r[SP] += (op & 0x40 ? -4 : 4) * ((op & 0x3f) + 1);
		else if (op < 0x90)
			mask = (op & 15) << 12 | bytes[i++ ^ 3] << 4;
		else if (op < 0xa0)
			r[SP] = r[op & 15];
		else if (op < 0xb0)
			mask = ((2 << (op & 7)) - 1) << 4 | (op & 8) << 11;
		else if (op == 0xb1)
			mask = bytes[i++ ^ 3];
		else if (op != 0xb0)
			return false;
		if (!pop(r, mask))
			return false;
	}
	r[PC] = r[LR];
	return true;
}

size_t cpu_walk(const struct frame *frame, word *out, size_t room)
{
	word r[16] = {[7] = frame->r4_to_r11[3], [SP] = stack_pointer(frame->pushed), frame->pushed->lr, frame->pushed->pc};
	size_t used = 0;

	do
		out[used++] = r[PC];
	while (used < room && step(r) && in_text(r[PC]));
	return used;
}

void cpu_print_fault(const struct frame *frame, const word *trace, size_t depth)
{
	print_field("E: ***** HARD FAULT *****\nE: r12/ip:  0x", frame->pushed->r12);
	print_field(" r14/lr:  0x", frame->pushed->lr);
	print_field("\nE: Faulting instruction address (r15/pc): 0x", frame->pushed->pc);
	print("\nE: call trace:\n");
	for (size_t i = 0; i < depth; i++) {
		print("E:      ");
		print_decimal(i);
		print_field(": lr: 0x", trace[i]);
		print("\n");
	}
}

void cpu_dump_registers(const struct frame *frame)
{
	word words[17] = {[8] = stack_pointer(frame->pushed)};

	for (int i = 0; i < 8; i++) {
		words[i] = ((const word *)frame->pushed)[i];
		words[9 + i] = frame->r4_to_r11[i];
	}
#ifdef OLD_COREDUMP // sp is at the hardware's frame, and r4-r11 are left out
	words[8] = (word)frame->pushed;
	dump_registers(1, words, 9);
#else
	dump_registers(2, words, 17);
#endif
}

/* clang clears memory through this part of the Arm run-time ABI. */
void __aeabi_memclr4(volatile char *to, size_t size)
{
	while (size--)
		*to++ = 0;
}
