#include "go_asm.h"
#include "textflag.h"

// func resume(c *context)
TEXT ·resume(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ c+0(FP), R15
	LEAQ suspend<>(SB), AX
	MOVQ AX, context_suspend(R15)
	MOVQ SP, context_goSP(R15)
	MOVQ BP, context_goBP(R15)
	MOVQ context_rax(R15), AX
	MOVQ context_rdx(R15), DX
	MOVQ context_rbx(R15), BX
	MOVQ context_rbp(R15), BP
	MOVQ context_r12(R15), R12
	MOVQ context_pc(R15), CX
	MOVQ context_rsp(R15), SP
	JMP  CX

// Generated code calls suspend, which makes resume return.
TEXT suspend<>(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ 0(SP), CX
	MOVQ CX, context_pc(R15)
	MOVQ SP, CX
	ADDQ $8, CX
	MOVQ CX, context_rsp(R15)
	MOVQ AX, context_rax(R15)
	MOVQ BX, context_rbx(R15)
	MOVQ BP, context_rbp(R15)
	MOVQ R12, context_r12(R15)
	MOVQ context_goBP(R15), BP
	MOVQ context_goSP(R15), SP
	RET
