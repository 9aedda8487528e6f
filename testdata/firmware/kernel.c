// Cooperative threads and the console.
#include "firmware.h"

enum { PENDING = 2, QUEUED = 0x80 };

struct z_kernel _kernel;
STACK(z_interrupt_stacks);
static struct k_thread boot_thread;

#define UNIMPLEMENTED 0xffffffff

const size_t _kernel_thread_info_offsets[] = {
	1,
#ifdef SMP
	offsetof(struct z_kernel, first_current),
#else
	offsetof(struct z_kernel, current),
#endif
	offsetof(struct z_kernel, threads),
	offsetof(struct k_thread, entry),
	offsetof(struct k_thread, next_thread),
	offsetof(struct k_thread, state),
	UNIMPLEMENTED,
	UNIMPLEMENTED,
	offsetof(struct k_thread, saved[SAVED_SP]),
	offsetof(struct k_thread, name),
	UNIMPLEMENTED,
	UNIMPLEMENTED,
	UNIMPLEMENTED,
#ifdef SMP
	UNIMPLEMENTED,
	UNIMPLEMENTED,
	offsetof(struct z_kernel, nested),
	2,
#endif
};
const size_t _kernel_thread_info_num_offsets = LENGTH(_kernel_thread_info_offsets);
const uint8_t _kernel_thread_info_size_t_size = sizeof(size_t);

void *memset(void *to, int value, size_t size)
{
	for (volatile char *p = to; size > 0; size--)
		*p++ = value;
	return to;
}

void *memcpy(void *to, const void *from, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((volatile char *)to)[i] = ((const char *)from)[i];
	return to;
}

void print(const char *text)
{
	for (; *text; text++) {
		if (*text == '\n')
			cpu_putc('\r');
		cpu_putc(*text);
	}
}

void print_hex(word value, int digits)
{
	while (digits-- > 0)
		cpu_putc(digits < 2 * (int)sizeof(word) ? "0123456789abcdef"[value >> 4 * digits & 15] : '0');
}

// By subtraction, since a Cortex-M0 cannot divide.
void print_decimal(word value)
{
	static const word powers[] = {1000000, 100000, 10000, 1000, 100, 10, 1};
	volatile word rest = value;

	for (size_t i = 0; i < LENGTH(powers); i++) {
		char digit = '0';
		for (; rest >= powers[i]; rest -= powers[i])
			digit++;
		if (value >= powers[i] || powers[i] == 1)
			cpu_putc(digit);
	}
}

void print_field(const char *label, word value)
{
	print(label);
	print_hex(value, 2 * sizeof(word));
}

KEEP void z_thread_entry(void)
{
	_kernel.current->entry();
	for (;;)
		;
}

void thread_create(struct k_thread *thread, const char *name, word *stack, void (*entry)(void))
{
	memset(stack, 0xaa, STACK_SIZE);
	for (int i = 0; name[i]; i++)
		thread->name[i] = name[i];
	thread->stack_info.start = (word)stack;
	thread->stack_info.size = STACK_SIZE;
	thread->entry = entry;
	thread->next_thread = _kernel.threads;
	_kernel.threads = thread;
	cpu_prepare(thread, stack + STACK_SIZE / sizeof(word) - 8);
}

KEEP void thread_switch(struct k_thread *next)
{
	struct k_thread *previous = _kernel.current;

	previous->state = PENDING;
	next->state = QUEUED;
	_kernel.current = next;
	cpu_switch(next, previous);
	__asm__ volatile(""); // no tail call
}

KEEP void z_cstart(void)
{
	ABSOLUTE(___thread_t_stack_info_OFFSET, offsetof(struct k_thread, stack_info));
	boot_thread.stack_info.start = (word)z_interrupt_stacks;
	boot_thread.stack_info.size = STACK_SIZE;
	_kernel.current = &boot_thread;
	cpu_init();
	main();
	for (;;)
		;
}
