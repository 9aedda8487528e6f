// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// What a thread that leaves its CPU is waiting for, and who wakes it.

// The subject's kind in a sample of a wait, as capture.AwaitedKind has them.
enum awaited { AWAITED_UNKNOWN, AWAITED_FUTEX, AWAITED_TIME, AWAITED_PIPE, AWAITED_SOCKET };

// The same in a wake, as capture.Waker has them.
enum waker { WAKER_THREAD, WAKER_KERNEL, WAKER_OUTSIDER };

enum {
	FILE_TYPE = 0170000,
	FILE_FIFO = 0010000,
	FILE_SOCKET = 0140000,
	FUTEX_PRIVATE = 128,
	MAX_POLLED = 8,
	OTHER_FILE = 1 << AWAITED_UNKNOWN,
};

// Returns a set with one enum awaited in it.
CHECKED_ONCE int type_of_descriptor(u32 fd)
{
	struct task_struct *task = current_task();
	struct files_struct *files = KERNEL_FIELD(task, files);
	struct fdtable *table = KERNEL_FIELD(files, fdt);
	if (fd >= KERNEL_FIELD(table, max_fds))
		return OTHER_FILE;
	struct file *file;
	read_kernel(&file, sizeof file, KERNEL_FIELD(table, fd) + fd);
	struct inode *inode = KERNEL_FIELD(file, f_inode);
	u32 type = KERNEL_FIELD(inode, i_mode) & FILE_TYPE;
	return type == FILE_SOCKET ? 1 << AWAITED_SOCKET : type == FILE_FIFO ? 1 << AWAITED_PIPE : OTHER_FILE;
}

// Beside a socket, a pipe or an eventfd mostly serves to interrupt the wait.
INLINE enum awaited awaited_among(u32 types)
{
	if (types & 1 << AWAITED_SOCKET)
		return AWAITED_SOCKET;
	return types == 1 << AWAITED_PIPE ? AWAITED_PIPE : types ? AWAITED_UNKNOWN : AWAITED_TIME;
}

CHECKED_ONCE int type_of_polled(u64 entry)
{
	int fd = -1;
	if (read_user(&fd, sizeof fd, entry))
		return OTHER_FILE;
	return fd < 0 ? 0 : type_of_descriptor(fd);
}

CHECKED_ONCE int awaited_by_poll(u64 entries, u32 count)
{
	u32 types = count > MAX_POLLED ? OTHER_FILE : 0;
#pragma nounroll
	for (u32 i = 0; i < MAX_POLLED && i < count; i++)
		types |= type_of_polled(entries + 8 * i);
	return awaited_among(types);
}

CHECKED_ONCE int type_if_selected(u64 set, u32 fd)
{
	return set >> (fd & 63) & 1 ? type_of_descriptor(fd) : 0;
}

CHECKED_ONCE int awaited_by_select(u32 count, u64 readers, u64 writers)
{
	u64 set = user_word(readers) | user_word(writers);
	u32 types = count > 64 ? OTHER_FILE : 0;
#pragma nounroll
	for (u32 fd = 0; fd < 64 && fd < count; fd++)
		types |= type_if_selected(set, fd);
	return count && !types ? AWAITED_UNKNOWN : awaited_among(types);
}

// The descriptors are looked at now, since their numbers are soon used again.
CHECKED_ONCE int find_awaited(struct subject *subject)
{
	struct system_call call;
	if (!subject || !read_system_call(current_task(), &call))
		return 0;
	if (call.number == SYSCALL_FUTEX) {
		subject->kind = AWAITED_FUTEX;
		subject->address = call.args[0];
		subject->tid = call.args[1] & FUTEX_PRIVATE ? 0 : call.args[2];
	} else if (call.number == SYSCALL_POLL || call.number == SYSCALL_PPOLL) {
		subject->kind = awaited_by_poll(call.args[0], call.args[1]);
	} else if (call.number == SYSCALL_SELECT || call.number == SYSCALL_PSELECT) {
		subject->kind = awaited_by_select(call.args[0], call.args[1], call.args[2]);
	}
	return 0;
}

// The threads that have been sampled as they left a CPU. Nothing else tells whether a thread other than
// the current one is in a cgroup.
struct {
	MAP_PROPERTY(type, MAP_TYPE_LRU_HASH);
	MAP_PROPERTY(max_entries, 1);
	u32 *key;
	u32 *value;
} departed SECTION(".maps");

INLINE int on_timer_or_switch(struct bpf_perf_event_data *context, const bool has_find_vma)
{
	u32 pid = counted_pid(context);
	if (!pid)
		return 0;
	struct subject subject = {};
	if (context->sample_period == 1) // a timer's is thousands of nanoseconds
		find_awaited(&subject);
	if (watched == SCOPE_CGROUP) {
		u32 tid = visible_tid(current_task());
		if (!map_lookup(&departed, &tid))
			map_update(&departed, &tid, &pid, 0);
	}
	return take_sample(context, RECORD_SAMPLE, pid, context->sample_period * every, &subject, is_in_kernel(&context->regs), has_find_vma);
}

// An interrupt wakes threads on top of whichever one was running. It has a stack of its own, unless it
// came in user code, and then there is no system call. The context lies on the stack that is in use.
INLINE bool is_own_doing(struct task_struct *task, void *context)
{
	u64 here;
	read_kernel(&here, sizeof here, &context);
	u64 top;
	const void *regs = task_regs(task);
	read_kernel(&top, sizeof top, &regs);
	if (task->flags & (PF_KTHREAD | PF_IO_WORKER) || here < (u64)KERNEL_FIELD(task, stack) || here >= top)
		return false;
	return is_in_system_call(task);
}

INLINE int on_waking(struct task_struct **args, const bool has_find_vma)
{
	struct subject woken = {.pid = visible_pid(args[0]), .tid = visible_tid(args[0])};
	if (!woken.pid || woken.pid == reader_pid)
		return 0;
	if (watched == SCOPE_FAMILY && !is_in_family(args[0], woken.pid))
		return 0;
	if (watched == SCOPE_CGROUP && !map_lookup(&departed, &woken.tid))
		return 0;
	struct task_struct *task = current_task();
	u32 pid = visible_pid(task);
	if (!is_own_doing(task, args))
		woken.kind = WAKER_KERNEL;
	else if (!is_watched(pid, 0))
		woken.kind = WAKER_OUTSIDER;
	else
		return take_sample(args, RECORD_WAKE, pid, 0, &woken, false, has_find_vma);
	send_note(RECORD_WAKE, 0, &woken);
	return 0;
}
