	.text
	.type	wrong_neighbour, @function
wrong_neighbour:
	.cfi_startproc
	sub	$24, %rsp
	.cfi_adjust_cfa_offset 24
	call	abort@PLT
	.cfi_endproc
	.size	wrong_neighbour, . - wrong_neighbour

	.globl	traps_at_once
	.type	traps_at_once, @function
traps_at_once:
	.cfi_startproc
	ud2
	.cfi_endproc
	.size	traps_at_once, . - traps_at_once
	.section .note.GNU-stack, "", @progbits
