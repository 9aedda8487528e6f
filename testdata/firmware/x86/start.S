// QEMU's microvm machine enters boot32 by the PVH protocol: protected mode, no paging.
#include "../firmware.h"

#ifdef __x86_64__
#define SP %rsp
#define FP %rbp
#define SAVED rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
#define RESTORED r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax
#else
#define SP %esp
#define FP %ebp
#define SAVED eax, ecx, edx, ebx, ebp, esi, edi
#define RESTORED edi, esi, ebp, ebx, edx, ecx, eax
#endif

	.section .note.boot, "a", @note
	.balign 4
	.long 4, 8, 18 // XEN_ELFNOTE_PHYS32_ENTRY
	.asciz "Xen"
	.long boot32, 0

	.section .boot, "ax"
	.code32
boot32:
	lgdt gdt_pointer
	mov $16, %eax
	mov %eax, %ds
	mov %eax, %es
	mov %eax, %ss
	// The APIC has to pass on what the PIC raises.
	movl $0x1ff, 0xfee000f0
	movl $0x700, 0xfee00350
#ifdef __x86_64__
	// Three levels of tables map the first 2 MiB to themselves.
	movl $page_tables + 0x1003, page_tables
	movl $page_tables + 0x2003, page_tables + 0x1000
	movl $0x83, page_tables + 0x2000
	mov $page_tables, %eax
	mov %eax, %cr3
	mov $0x20, %eax // PAE
	mov %eax, %cr4
	mov $0xc0000080, %ecx // EFER
	rdmsr
	or $0x100, %eax
	wrmsr
	mov $0x80000011, %eax
	mov %eax, %cr0
	.local page_tables
	.comm page_tables, 0x3000, 0x1000
#endif
	ljmp $8, $__start

	.balign 8
gdt:
	.quad 0
#ifdef __x86_64__
	.quad 0x00af9b000000ffff
	.code64
#else
	.quad 0x00cf9b000000ffff
#endif
	.quad 0x00cf93000000ffff
gdt_pointer:
	.word 23
	.long gdt

	.section .text.start, "ax"
	.globl __start, timer_entry, fault_entry, cpu_switch
	.type __start, @function
__start:
	mov $z_interrupt_stacks + STACK_SIZE, SP
	xor FP, FP
	call z_cstart
	hlt
	.size __start, . - __start

.macro entry name, handler
	.type \name, @function
\name:
	.irp r, SAVED
	push %\r
	.endr
#ifdef __x86_64__
	mov %rsp, %rdi
	call \handler
#else
	push %esp
	call \handler
	pop %eax
#endif
	.irp r, RESTORED
	pop %\r
	.endr
#ifdef __x86_64__
	iretq
#else
	iret
#endif
	.size \name, . - \name
.endm

	entry timer_entry, on_timer
	entry fault_entry, fatal_error

	.type cpu_switch, @function
cpu_switch:
#ifdef __x86_64__
	popq 56(%rsi)
	.set offset, 0
	.irp r, rsp, rbx, rbp, r12, r13, r14, r15
	mov %\r, offset(%rsi)
	mov offset(%rdi), %\r
	.set offset, offset + 8
	.endr
	jmp *56(%rdi)
#else
	mov 4(%esp), %ecx
	mov 8(%esp), %edx
	.irp r, edi, esi, ebx, ebp, eax
	push %\r
	.endr
	mov %esp, (%edx)
	mov (%ecx), %esp
	.irp r, eax, ebp, ebx, esi, edi
	pop %\r
	.endr
	ret
#endif
	.size cpu_switch, . - cpu_switch
