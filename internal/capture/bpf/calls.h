// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// The system call that a thread is in.

struct system_call {
	int number;
	u64 args[3];
};

// The registers are read one by one: Linux 6.1 allows a chain of calls 512 bytes of stack in all.
INLINE bool is_in_system_call(struct task_struct *task)
{
	struct entry_regs *regs = (void *)task_regs(task);
	return system_call_number(regs) >= 0;
}

// A 32-bit program has other numbers, and so has no call here.
INLINE bool read_system_call(struct task_struct *task, struct system_call *call)
{
	struct entry_regs *regs = (void *)task_regs(task);
	*call = (struct system_call){system_call_number(regs), system_call_args(regs)};
	return call->number >= 0 && is_native_call(regs);
}
