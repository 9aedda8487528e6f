	.text
	.globl	popped
	.type	popped, @function
popped:
	.cfi_startproc
	pop	%rdi
	.cfi_adjust_cfa_offset -8
	.cfi_register %rip, %rdi
	movq	$0, -8(%rsp)
	mov	$1000000, %ecx
1:	dec	%ecx
	jnz	1b
	push	%rdi
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rip, -8
	ret
	.cfi_endproc
	.size	popped, . - popped
	.section .note.GNU-stack, "", @progbits
