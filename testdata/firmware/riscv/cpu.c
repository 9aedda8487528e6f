// The serial port and machine timer of QEMU's virt machine.
#include "../firmware.h"

#define SERIAL REGISTER(uint8_t, 0x10000000)
#define TIME REGISTER(uint32_t, 0x200bff8)
#define DEADLINE_LOW REGISTER(uint32_t, 0x2004000)
#define DEADLINE_HIGH REGISTER(uint32_t, 0x2004004)

enum { RA = 1, SP = 2, T0 = 5, S0 = 8, A0 = 10, T3 = 28, PC = 32 };

struct frame {
	word x[33], unused[3];
	word esf[20]; // what Zephyr's entry code saves; filled in only for a coredump
};

const uint16_t cpu_coredump_target = 4;

void trap_entry(void), thread_start(void);

void cpu_init(void)
{
	cpu_set_timer(0);
	__asm__ volatile(".option arch, +zicsr; csrw mtvec, %0; csrs mie, %1; csrs mstatus, 8" : : "r"(trap_entry), "r"(0x80));
}

void cpu_putc(char c) { SERIAL = c; }

void cpu_set_timer(unsigned instructions)
{
	DEADLINE_HIGH = 1;
	DEADLINE_LOW = TIME + (instructions >> 7);
	DEADLINE_HIGH = instructions == 0;
}

void on_trap(const struct frame *frame, long cause)
{
	if (cause < 0)
		perf_tick(frame);
	else
		fatal_error(frame);
}

void cpu_prepare(struct k_thread *thread, word *top)
{
	thread->saved[0] = (word)top;
	thread->saved[1] = (word)thread_start;
}

size_t cpu_walk(const struct frame *frame, word *out, size_t room)
{
	word fp = frame->x[S0];
	size_t used = 0;
	// GCC's leaves keep the caller's s0 where other functions keep ra.
	bool leaf = in_stack(fp) && in_stack(((word *)fp)[-1]);

	out[used++] = frame->x[PC];
#ifdef RA_ONLY_IN_LEAVES // as Zephyr's newer walker has it
	if (leaf)
#endif
		out[used++] = frame->x[RA];
	return walk_chain(leaf ? ((word *)fp)[-1] : fp, -2, out, used, room);
}

void cpu_print_fault(const struct frame *frame, const word *trace, size_t depth)
{
	word cause, value;

	__asm__ volatile(".option arch, +zicsr; csrr %0, mcause; csrr %1, mtval" : "=r"(cause), "=r"(value));
	print("E:  mcause: ");
	print_decimal(cause);
	print_field(", a trap\nE:   mtval: ", value);
	print_field("\nE:      sp: ", frame->x[SP]);
	print_field("\nE:      ra: ", frame->x[RA]);
	print_field("\nE:    mepc: ", frame->x[PC]);
	print_field("\nE: \nE:      s0: ", frame->x[S0]);
	print_field("    s6: ", frame->x[22]);
	print("\nE: \nE: call trace:\n");
	for (size_t i = 0; i < depth; i++) {
		print("E:       ");
		print_decimal(i);
		print_field(": fp: ", frame->x[S0]);
		print_field(" ra: ", trace[i]);
		print("\n");
	}
}

void cpu_dump_registers(const struct frame *frame)
{
	int wide = sizeof(word) == 8;
#ifdef OLD_COREDUMP // with no stack pointer
	static const uint8_t order[] = {RA, 0, T0, 6, 7, A0, 11, 12, 13, 14, 15, 16, 17, T3, 29, 30, 31, PC};
	static const uint8_t esf_order[] = {RA, T0, 6, 7, T3, 29, 30, 31, A0, 11, 12, 13, 14, 15, 16, 17, PC, 0, S0};
	word words[LENGTH(order)];

	for (size_t i = 0; i < LENGTH(esf_order); i++)
		((struct frame *)frame)->esf[i] = frame->x[esf_order[i]];
	for (size_t i = 0; i < LENGTH(order); i++)
		words[i] = frame->x[order[i]];
	dump_registers(1 + wide, words, LENGTH(words));
#else
	dump_registers(3 + wide, frame->x, LENGTH(frame->x));
#endif
}
