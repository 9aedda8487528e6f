// QEMU's virt machine with no BIOS jumps to the start of memory, in machine mode.
#include "../firmware.h"

	.option arch, +zicsr

#if __riscv_xlen == 64
#define LOAD ld
#define STORE sd
#define WORD 8
#else
#define LOAD lw
#define STORE sw
#define WORD 4
#endif
#define OTHERS 1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

	.section .text.start, "ax"
	.globl __start, trap_entry, cpu_switch
	.type __start, @function
__start:
	la sp, z_interrupt_stacks + STACK_SIZE
	li s0, 0
#ifdef START // startup.c has the rest
	beqz s0, 1f
	j idle
1:	START
#else
	call z_cstart
1:	j 1b
	.size __start, . - __start
#endif

	.balign 4
	.type trap_entry, @function
trap_entry:
	addi sp, sp, -56 * WORD
	.irp n, OTHERS
	STORE x\n, \n * WORD(sp)
	.endr
	addi t0, sp, 56 * WORD
	STORE t0, 2 * WORD(sp)
	STORE zero, 0(sp)
	csrr t0, mepc
	STORE t0, 32 * WORD(sp)
	mv a0, sp
	csrr a1, mcause
	call on_trap
	.irp n, OTHERS
	LOAD x\n, \n * WORD(sp)
	.endr
	addi sp, sp, 56 * WORD
	mret
	.size trap_entry, . - trap_entry

	.type cpu_switch, @function
cpu_switch:
	.set offset, 0
	.irp r, sp, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
	STORE \r, offset(a1)
	LOAD \r, offset(a0)
	.set offset, offset + WORD
	.endr
	ret
	.size cpu_switch, . - cpu_switch

// A new thread's first return lands here, so that it starts with junk in ra, as a real one does.
	.globl thread_start
	.type thread_start, @function
thread_start:
	li ra, -0x55555556
	j z_thread_entry
	.size thread_start, . - thread_start
