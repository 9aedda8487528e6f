// The PC's serial port, interrupt controller and interval timer.
#include "../firmware.h"

#ifdef __x86_64__
struct frame {
	word r15, r14, r13, r12, r11, r10, r9, r8, di, si, bp, bx, dx, cx, ax, ip, cs, flags, sp, ss;
};
const uint16_t cpu_coredump_target = 2;
#else
struct frame {
	word di, si, bp, bx, dx, cx, ax, ip, cs, flags;
};
const uint16_t cpu_coredump_target = 1;
#endif

enum { INVALID_OPCODE = 6, TIMER = 32, PIC = 0x20, PIT = 0x40, SERIAL = 0x3f8 };

static struct {
	uint16_t low, selector, type, high;
#ifdef __x86_64__
	uint64_t upper;
#endif
} gates[TIMER + 1];

void timer_entry(void), fault_entry(void);

INLINE void out(uint16_t port, uint8_t value) { __asm__ volatile("outb %0, %1" : : "a"(value), "Nd"(port)); }

static void set_gate(int vector, void (*entry)(void))
{
	gates[vector].low = (word)entry;
	gates[vector].high = (word)entry >> 16;
	gates[vector].selector = 8;
	gates[vector].type = 0x8e00;
}

void cpu_init(void)
{
	struct __attribute__((packed)) {
		uint16_t limit;
		void *base;
	} table = {sizeof(gates) - 1, gates};

	set_gate(INVALID_OPCODE, fault_entry);
	set_gate(TIMER, timer_entry);
	__asm__ volatile("lidt %0" : : "m"(table) : "memory");
	out(PIT + 3, 0x30); // count down once
	out(PIC, 0x11);
	out(PIC + 1, TIMER);
	out(PIC + 1, 4);
	out(PIC + 1, 3); // no acknowledgement needed
	out(PIC + 1, 0xff);
	__asm__ volatile("sti");
}

void cpu_putc(char c) { out(SERIAL, c); }

void cpu_set_timer(unsigned instructions)
{
	out(PIT, instructions >> 9);
	out(PIT, 0);
	out(PIC + 1, instructions ? 0xfe : 0xff);
}

void on_timer(const struct frame *frame) { perf_tick(frame); }

void cpu_prepare(struct k_thread *thread, word *top)
{
#ifdef __x86_64__
	thread->saved[0] = (word)(top - 1);
	thread->saved[7] = (word)z_thread_entry;
#else
	top[-2] = (word)z_thread_entry;
	thread->saved[0] = (word)(top - 7);
#endif
}

size_t cpu_walk(const struct frame *frame, word *out, size_t room)
{
	out[0] = frame->ip;
	return walk_chain(frame->bp, 0, out, 1, room);
}

void cpu_print_fault(const struct frame *frame, const word *trace, size_t depth)
{
	print("E: Invalid opcode\nE: call trace:\n");
	print_field(sizeof(word) == 8 ? "E: RIP: 0x" : "E: EIP: 0x", frame->ip);
	for (size_t i = 1; i < depth; i++) {
		print("\nE:      ");
		print_decimal(i - 1);
		print_field(": 0x", trace[i]);
	}
	print("\n");
}

void cpu_dump_registers(const struct frame *f)
{
#ifdef __x86_64__
	word words[] = {INVALID_OPCODE, 0, f->ax, f->cx, f->dx, f->si, f->di, f->sp, f->r8, f->r9, f->r10, f->r11,
			f->ip, f->flags, f->cs, f->ss, f->bp};
#else
	word words[] = {INVALID_OPCODE, 0, f->ax, f->cx, f->dx, f->bx, (word)(f + 1), f->bp, f->si, f->di, f->ip, f->flags, f->cs};
#endif
	dump_registers(1, words, LENGTH(words));
}
