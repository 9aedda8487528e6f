// QEMU's virt machine enters an ELF file at its entry point, at EL1 with the MMU off.
#include "../firmware.h"

#define REGISTERS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
#define FRAME_SIZE (24 * 8)

	.section .text.start, "ax"
	.globl __start, vectors, cpu_switch, thread_start
	.type __start, %function
__start:
	adrp x0, z_interrupt_stacks + STACK_SIZE
	add sp, x0, :lo12:z_interrupt_stacks + STACK_SIZE
	mov x29, 0
#ifdef __ARM_FEATURE_PAC_DEFAULT
	msr apiakeylo_el1, x0
	mov x0, 16 // 48-bit addresses
	msr tcr_el1, x0
	mrs x0, sctlr_el1
	orr x0, x0, 1 << 31 // sign with key A
	msr sctlr_el1, x0
	isb
#endif
	bl z_cstart
	b .
	.size __start, . - __start

.macro entry name, handler
	.type \name, %function
\name:
	sub sp, sp, FRAME_SIZE
	.irp n, REGISTERS
	str x\n, [sp, \n * 8]
	.endr
	mrs x0, elr_el1
	stp x30, xzr, [sp, 19 * 8]
	stp x0, x29, [sp, 21 * 8]
	mov x0, sp
	bl \handler
	.irp n, REGISTERS
	ldr x\n, [sp, \n * 8]
	.endr
	ldr x30, [sp, 19 * 8]
	add sp, sp, FRAME_SIZE
	eret
	.size \name, . - \name
.endm

	entry fault_entry, fatal_error
	entry timer_entry, on_timer

	.type cpu_switch, %function
cpu_switch:
	.irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
	str x\n, [x1, (\n - 19) * 8]
	ldr x\n, [x0, (\n - 19) * 8]
	.endr
	mov x2, sp
	stp x2, x30, [x1, 12 * 8]
	ldp x2, x30, [x0, 12 * 8]
	mov sp, x2
	ret
	.size cpu_switch, . - cpu_switch

// A new thread's first return lands here, so that it starts with junk in lr, as a real one does.
	.type thread_start, %function
thread_start:
	mov x30, 0xaaaaaaaaaaaaaaaa
	b z_thread_entry
	.size thread_start, . - thread_start

	.balign 2048
vectors:
	.skip 0x200
	b fault_entry
	.balign 0x80
	b timer_entry
