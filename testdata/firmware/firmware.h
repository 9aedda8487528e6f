#ifndef FIRMWARE_H
#define FIRMWARE_H

#define STACK_SIZE 8192

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, weak))
#else
#define KEEP __attribute__((noipa))
#endif
#define INLINE static inline __attribute__((always_inline))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define REGISTER(type, addr) (*(volatile type *)(addr))
#define STACK(name) word name[STACK_SIZE / sizeof(word)] __attribute__((aligned(16)))

typedef unsigned long word;

// Which of a thread's saved words is its stack pointer, and an instruction that faults.
#if defined(__aarch64__)
#define SAVED_SP 12
#define FAULT "udf #0"
#elif defined(__arm__)
#define SAVED_SP 8
#define FAULT "udf #0"
#elif defined(__riscv)
#define SAVED_SP 0
#define FAULT "unimp"
#else
#define SAVED_SP 0
#define FAULT "ud2"
#endif

struct k_thread {
	word saved[14]; // first, for the assembly
	uint8_t state;
	void (*entry)(void);
	struct k_thread *next_thread;
	char name[32];
	struct {
		word start;
		size_t size;
	} stack_info;
};

struct z_kernel {
#ifdef SMP // only one CPU runs, and it stands for the second
	word first_nested;
	struct k_thread *first_current;
#endif
	word nested;
	struct k_thread *current;
	struct k_thread *threads;
};

// Zephyr's build leaves its options and the offsets of its structures in the image as symbols.
#define ABSOLUTE(name, value) __asm__(".globl " #name "; .equ " #name ", %c0" : : "n"(value))

// The registers of interrupted code, as each CPU's entry code saves them.
struct frame;

extern struct z_kernel _kernel;
extern char __text_region_start[], __text_region_end[];

INLINE bool in_text(word addr) { return (word)__text_region_start <= addr && addr < (word)__text_region_end; }
INLINE bool in_stack(word addr) { return addr - _kernel.current->stack_info.start < STACK_SIZE; }

// kernel.c
void print(const char *text);
void print_hex(word value, int digits);
void print_decimal(word value);
void print_field(const char *label, word value);
void thread_create(struct k_thread *thread, const char *name, word *stack, void (*entry)(void));
void thread_switch(struct k_thread *next);
void z_thread_entry(void);
int main(void);

// perf.c
void perf_record(unsigned samples);
bool perf_running(void);
void perf_tick(const struct frame *frame);
void perf_print(void);

// fatal.c
void fatal_error(const struct frame *frame);
void dump_registers(int version, const word *words, size_t count);

// Each CPU's own.
extern const uint16_t cpu_coredump_target;
void cpu_init(void);
void cpu_putc(char c);
void cpu_set_timer(unsigned instructions); // roughly, at one instruction a nanosecond; 0 stops it
void cpu_prepare(struct k_thread *thread, word *top);
void cpu_switch(struct k_thread *next, struct k_thread *previous);
size_t cpu_walk(const struct frame *frame, word *out, size_t room);
void cpu_print_fault(const struct frame *frame, const word *trace, size_t depth);
void cpu_dump_registers(const struct frame *frame);

// Follows frame records that hold the caller's frame pointer at fp[link] and the return address after it.
INLINE size_t walk_chain(word fp, int link, word *out, size_t used, size_t room)
{
	while (in_stack(fp) && used < room) {
		const word *record = (const word *)fp + link;
#ifndef UNCHECKED_WALK // Zephyr's first walkers kept the junk word of the outermost frame
		if (!in_text(record[1]))
			break;
#endif
		out[used++] = record[1];
		if (record[0] <= fp)
			break;
		fp = record[0];
	}
	return used;
}

#endif
#endif
