// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// What is particular to arm64. The layouts are part of its ABI.

struct user_regs {
	u64 x[31], sp, pc, pstate;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};
#pragma clang attribute pop

// The kernel's copy is from the last time that the thread left a CPU.
#define THREAD_POINTER(task) ((task)->thread.uw.tp_value)

enum { PSTATE_LEVEL = 0xf, PSTATE_32_BIT = 0x10 };

#define is_in_kernel(regs) ((*(volatile u64 *)&(regs)->pstate & PSTATE_LEVEL) != 0)
#define user_state(regs) ((regs)->pstate & PSTATE_32_BIT ? USER_FOREIGN : USER_CAPTURED)

// The kernel's struct rt_sigframe, which ends with the floating-point state. A frame record lies above it.
enum {
	SIGNAL_FRAME_SIZE = 592,
	SIGNAL_FRAME_STACK_BASE = 144,
	SIGNAL_FRAME_STACK_SIZE = 160,
	SIGNAL_FRAME_SP = 312 + 31 * 8,
	FP_STATE_ALIGN = 16,
	MIN_FP_STATE = 4096,
	MAX_FP_STATE = 12 << 10,
};

#define signal_frame_for(top, size) ((((top) - 16) & ~15ULL) - (size) - SIGNAL_FRAME_SIZE)
#define is_signal_frame(frame, top, size) \
	(user_word((frame) + SIGNAL_FRAME_STACK_BASE) + user_word((frame) + SIGNAL_FRAME_STACK_SIZE) == (top))

enum { SYSCALL_POLL = -1, SYSCALL_SELECT = -1, SYSCALL_PSELECT = 72, SYSCALL_PPOLL = 73, SYSCALL_FUTEX = 98 };

// What the kernel keeps of a thread that has entered it. The number is negative outside a system call.
struct entry_regs {
	struct user_regs user;
	u64 orig_x0;
	int number;
};

#define system_call_number(regs) KERNEL_FIELD(regs, number)
#define system_call_args(regs) {KERNEL_FIELD(regs, orig_x0), KERNEL_FIELD(regs, user.x[1]), KERNEL_FIELD(regs, user.x[2])}
#define is_native_call(regs) (!(KERNEL_FIELD(regs, user.pstate) & PSTATE_32_BIT))

#define call_args(regs) {(regs)->x[0], (regs)->x[1], (regs)->x[2], (regs)->x[3]}
#define call_result(regs) ((regs)->x[0])
