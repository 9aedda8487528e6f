// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// The IDs of threads and processes as the reader sees them, or 0 where it cannot.

enum { MAX_PID_LEVEL = 32 };

const volatile u32 pid_namespace; // the inode of the reader's, or 0 for the initial one

#define KERNEL_FIELD(pointer, field)                                                               \
	({                                                                                         \
		__typeof__((pointer)->field) value;                                                \
		read_kernel(&value, sizeof value, &(pointer)->field);                              \
		value;                                                                             \
	})

CHECKED_ONCE int id_in_namespace(u64 address)
{
	struct pid *pid = (struct pid *)address;
	const char *numbers = (const char *)&pid->numbers[0];
	u32 levels = KERNEL_FIELD(pid, level);
	for (u32 level = 0; level <= MAX_PID_LEVEL; level++) {
		// The compiler would merge the two bounds into one that older verifiers cannot follow.
		asm volatile("" : "+r"(levels));
		if (level > levels)
			break;
		struct {
			int nr;
			struct pid_namespace *ns;
		} number;
		read_kernel(&number, sizeof number, numbers + level * sizeof number);
		if (KERNEL_FIELD(number.ns, ns.inum) == pid_namespace)
			return number.nr;
	}
	return 0;
}

INLINE u32 visible_tid(struct task_struct *task)
{
	return pid_namespace ? id_in_namespace((u64)KERNEL_FIELD(task, thread_pid)) : KERNEL_FIELD(task, pid);
}

INLINE u32 visible_pid(struct task_struct *task)
{
	return visible_tid(KERNEL_FIELD(task, group_leader));
}
