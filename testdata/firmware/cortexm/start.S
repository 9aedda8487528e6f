// Only ARMv6-M instructions, so that it builds for every Cortex-M.
#include "../firmware.h"

	.syntax unified
	.thumb

#ifndef RESET
#define RESET __start
#endif

	.section .boot, "a"
	.word z_interrupt_stacks + STACK_SIZE, RESET, 0, fault_entry
	.fill 7, 4, 0
	.word svc_handler, 0, 0, switch_entry, timer_entry

	.section .text.start, "ax"
	.globl __start
	.type __start, %function
__start:
	movs r7, 0
#ifdef START // startup.c has the rest
	cmp r7, 0
	bne idle
	START
	.pool
#else
	bl z_cstart
	b .
	.size __start, . - __start
#endif

// Gives the handler r4-r11 and the address of the frame that the hardware has pushed.
.macro entry name, handler
	.type \name, %function
\name:
	mrs r0, psp
	push {r0, lr}
	mov r0, r8
	mov r1, r9
	mov r2, r10
	mov r3, r11
	push {r0-r3}
	push {r4-r7}
	mov r0, sp
	bl \handler
	add sp, 32
	pop {r0, pc}
	.size \name, . - \name
.endm

	entry fault_entry, fatal_error
	entry timer_entry, perf_tick

// PendSV. The boot code is on the main stack and is never resumed; threads use the process stack.
	.type switch_entry, %function
switch_entry:
	ldr r0, =switching
	ldm r0, {r0, r1}
	stm r1!, {r4-r7}
	mov r4, r8
	mov r5, r9
	mov r6, r10
	mov r7, r11
	stm r1!, {r4-r7}
	mrs r2, psp
	str r2, [r1]
	ldr r2, [r0, 32]
	msr psp, r2
	adds r0, 16
	ldm r0!, {r4-r7}
	mov r8, r4
	mov r9, r5
	mov r10, r6
	mov r11, r7
	subs r0, 32
	ldm r0!, {r4-r7}
	ldr r0, =0xfffffffd
	bx r0
	.size switch_entry, . - switch_entry
	.pool
