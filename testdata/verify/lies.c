// Assembly whose unwind table is wrong at one instruction. The macros choose how.
__asm__(
	".text\n"
	".globl liar\n"
	".type liar, @function\n"
	"liar:\n"
	"	.cfi_startproc\n"
#ifdef PLAUSIBLE
	// What the table takes for the return address does follow a call.
	"	lea planted(%rip), %rax\n"
#else
	"	xor %eax, %eax\n"
#endif
	"	push %rax\n"
	".globl undescribed\n"
	"undescribed:\n"
	"	inc %rdi\n"
#ifndef EMPTY
	"	.cfi_adjust_cfa_offset 8\n"
#endif
	"	pop %rax\n"
#ifndef EMPTY
	"	.cfi_adjust_cfa_offset -8\n"
#endif
	"	ret\n"
	"	.cfi_endproc\n"
	".size liar, . - liar\n"
	".type bystander, @function\n"
	"bystander:\n"
	"	.cfi_startproc\n"
	"	call liar\n"
	"planted:\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size bystander, . - bystander\n");

void liar(void);

int main(void)
{
	liar();
	return 0;
}
