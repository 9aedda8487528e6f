// The serial port, GICv2 and virtual timer of QEMU's virt machine.
#include "../firmware.h"

#define SERIAL REGISTER(uint32_t, 0x9000000)
#define DISTRIBUTOR(offset) REGISTER(uint32_t, 0x8000000 + offset)
#define CPU_INTERFACE(offset) REGISTER(uint32_t, 0x8010000 + offset)

enum { TIMER_INTERRUPT = 27 };

struct frame {
	word x[19], lr, spsr, pc, fp, unused;
};

const uint16_t cpu_coredump_target = 6;

void vectors(void), thread_start(void);

void cpu_init(void)
{
	DISTRIBUTOR(0) = 1;
	DISTRIBUTOR(0x100) = 1 << TIMER_INTERRUPT;
	CPU_INTERFACE(4) = 0xff;
	CPU_INTERFACE(0) = 1;
	__asm__ volatile("msr vbar_el1, %0; msr daifclr, 2" : : "r"(vectors));
}

void cpu_putc(char c) { SERIAL = c; }

void cpu_set_timer(unsigned instructions)
{
	__asm__ volatile("msr cntv_tval_el0, %0; msr cntv_ctl_el0, %1" : : "r"((word)instructions >> 4), "r"((word)(instructions != 0)));
}

void on_timer(const struct frame *frame)
{
	uint32_t interrupt = CPU_INTERFACE(0xc);

	perf_tick(frame);
	CPU_INTERFACE(0x10) = interrupt;
}

void cpu_prepare(struct k_thread *thread, word *top)
{
	thread->saved[SAVED_SP] = (word)top;
	thread->saved[SAVED_SP + 1] = (word)thread_start;
}

size_t cpu_walk(const struct frame *frame, word *out, size_t room)
{
	out[0] = frame->pc;
	out[1] = frame->lr;
	return walk_chain(frame->fp, 0, out, 2, room);
}

void cpu_print_fault(const struct frame *frame, const word *trace, size_t depth)
{
	print_field("E: ELR_ELn: 0x", frame->pc);
	print_field("\nE: x18: 0x", frame->x[18]);
	print_field("  lr:  0x", frame->lr);
	print("\nE: \n");
	for (size_t i = 2; i < depth; i++) {
		print("E: backtrace  ");
		print_decimal(i - 2);
		print_field(": fp: 0x", frame->fp);
		print_field(" lr: 0x", trace[i]);
		print("\n");
	}
}

void cpu_dump_registers(const struct frame *frame)
{
	static word words[24];

	for (int i = 0; i < 23; i++)
		words[i] = ((const word *)frame)[i];
	words[23] = (word)(frame + 1);
#ifdef OLD_COREDUMP // with no stack pointer
	dump_registers(1, words, 22);
#else
	dump_registers(2, words, 24);
#endif
}
