	.text
	.globl	by_register
	.type	by_register, @function
by_register:
	.cfi_startproc
	push	%rbx
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbx, -16
	mov	%rsp, %rbx
	.cfi_def_cfa_register %rbx
	sub	$200, %rsp
	and	$-64, %rsp
	call	by_expression
	mov	%rbx, %rsp
	.cfi_def_cfa_register %rsp
	pop	%rbx
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size	by_register, . - by_register

	.type	by_expression, @function
by_expression:
	.cfi_startproc
	mov	%rsp, %rax
	.cfi_def_cfa_register %rax
	sub	$100, %rsp
	and	$-32, %rsp
	mov	%rax, 16(%rsp)
	# The frame address is *(rsp + 16) + 8.
	.cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8
	call	clobber_rbx
	mov	16(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size	by_expression, . - by_expression
	.section .note.GNU-stack, "", @progbits
