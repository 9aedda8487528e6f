// A fatal error, printed as Zephyr prints one: registers, a call trace, and a coredump of every thread.
#include "firmware.h"

#ifndef BELOW_STACKS // as in a dump of all RAM
#define BELOW_STACKS 0
#endif

static int column;

static void dump(const void *data, size_t size)
{
	for (const uint8_t *p = data; size > 0; size--) {
		if (column == 0)
			print("E: #CD:");
		print_hex(*p++, 2);
		if (++column == 32 || size == 1) {
			print("\n");
			column = 0;
		}
	}
}

static void dump_block(char id, int version, const void *data, size_t size)
{
	uint8_t header[] = {id, version, 0, size, size >> 8};

	dump(header, sizeof(header));
	dump(data, size);
}

void dump_registers(int version, const word *words, size_t count) { dump_block('A', version, words, count * sizeof(word)); }

static void dump_memory(const void *start, size_t size)
{
	struct __attribute__((packed)) {
		char id;
		uint16_t version;
		word start, end;
	} header = {'M', 1, (word)start, (word)start + size};

	dump(&header, sizeof(header));
	dump(start, size);
}

#ifdef SMP
static void dump_cpu(uint32_t cpu, const struct k_thread *thread, const word *registers, size_t size)
{
	struct __attribute__((packed)) {
		char id;
		uint16_t version, size;
		uint32_t cpu;
		word thread;
	} header = {'F', 1, size, cpu, (word)thread};

	dump(&header, sizeof(header));
	dump(registers, size);
}

// Makes arm64's second thread one that runs on the first CPU. What it has saved is then stale.
static void freeze_other_cpu(void)
{
	enum { LR = 19, PC = 21, FP, SP };
	static word registers[24];
	struct k_thread *thread = _kernel.first_current = _kernel.threads->next_thread;

	registers[LR] = registers[PC] = thread->saved[SAVED_SP + 1];
	registers[FP] = thread->saved[SAVED_SP - 2];
	registers[SP] = thread->saved[SAVED_SP];
	thread->saved[SAVED_SP + 1] = (word)z_thread_entry;
	dump_cpu(0, thread, registers, sizeof(registers));
	dump_cpu(1, _kernel.current, NULL, 0);
}
#endif

void fatal_error(const struct frame *frame)
{
	uint8_t header[12] = {'Z', 'E', 2, 0, cpu_coredump_target, 0, sizeof(word) == 8 ? 6 : 5};
	word trace[16];

	cpu_print_fault(frame, trace, cpu_walk(frame, trace, LENGTH(trace)));
	print("E: \nE: >>> ZEPHYR FATAL ERROR 0: CPU exception on CPU 0\n");
	print_field("E: Current thread: 0x", (word)_kernel.current);
	print(" (");
	print(_kernel.current->name);
	print(")\nE: #CD:BEGIN#\n");
	dump(header, sizeof(header));
	cpu_dump_registers(frame);
#ifdef SMP
	freeze_other_cpu();
#endif
	dump_block('T', 1, &_kernel, sizeof(_kernel));
	for (struct k_thread *thread = _kernel.threads; thread; thread = thread->next_thread) {
		dump_memory(thread, sizeof(*thread));
		dump_memory((char *)thread->stack_info.start - BELOW_STACKS, BELOW_STACKS + thread->stack_info.size);
	}
	print("E: #CD:END#\nE: Halting system\n");
	for (;;)
		;
}
