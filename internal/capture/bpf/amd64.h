// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// What is particular to x86-64. The layouts are part of its ABI.

struct user_regs {
	u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp, ss;
};

struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

#define THREAD_POINTER(task) ((task)->thread.fsbase)

enum { USER_CS_64 = 0x33 };

#define is_in_kernel(regs) (!(*(volatile u64 *)&(regs)->cs & 3))
#define user_state(regs) (((regs)->cs & 0xffff) == USER_CS_64 ? USER_CAPTURED : USER_X86)

// The kernel's struct rt_sigframe. Above it lies the floating-point state that it points to.
enum {
	SIGNAL_FRAME_SIZE = 440,
	SIGNAL_FRAME_SP = 168,
	SIGNAL_FRAME_FP_STATE = 232,
	FP_STATE_ALIGN = 64,
	MIN_FP_STATE = 512,
	MAX_FP_STATE = 12 << 10,
};

#define fp_state_for(top, size) (((top) - (size)) & ~(u64)(FP_STATE_ALIGN - 1))
#define signal_frame_for(top, size) (((fp_state_for(top, size) - SIGNAL_FRAME_SIZE) & ~15ULL) - 8)
#define is_signal_frame(frame, top, size) (user_word((frame) + SIGNAL_FRAME_FP_STATE) == fp_state_for(top, size))

enum { SYSCALL_POLL = 7, SYSCALL_SELECT = 23, SYSCALL_FUTEX = 202, SYSCALL_PSELECT = 270, SYSCALL_PPOLL = 271 };

// What the kernel keeps of a thread that has entered it. The number is negative outside a system call.
#define entry_regs user_regs
#define system_call_number(regs) ((int)KERNEL_FIELD(regs, orig_ax))
#define system_call_args(regs) {KERNEL_FIELD(regs, di), KERNEL_FIELD(regs, si), KERNEL_FIELD(regs, dx)}
#define is_native_call(regs) ((KERNEL_FIELD(regs, cs) & 0xffff) == USER_CS_64)

#define call_args(regs) {(regs)->di, (regs)->si, (regs)->dx, (regs)->cx}
#define call_result(regs) ((regs)->ax)
