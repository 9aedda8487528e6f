// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// Which processes are the target, for an event that fires in all of them. Nothing but its ID is read
// of any other.

enum membership { AWAITS_EXEC, MEMBER };

const volatile bool copies_last_stacks; // set by the loader

// Set by the reader.
u32 launcher;             // its thread that starts the command
bool needs_thread_events; // it learns of mappings through events that each thread inherits

u64 abandoned; // members that ran a set-user-ID program

struct {
	MAP_PROPERTY(type, MAP_TYPE_HASH);
	MAP_PROPERTY(max_entries, 1);
	u32 *key;
	enum membership *value;
} family SECTION(".maps");

// A process goes on freeing its memory after its last tracepoint, so nothing tells when its ID is free
// again. Here it is kept with the time of its start.
struct {
	MAP_PROPERTY(type, MAP_TYPE_LRU_HASH);
	MAP_PROPERTY(max_entries, 1);
	u32 *key;
	u64 *value;
} leaving SECTION(".maps");

INLINE u64 start_of_process(struct task_struct *task)
{
	struct task_struct *leader = KERNEL_FIELD(task, group_leader);
	return KERNEL_FIELD(leader, start_time);
}

INLINE bool is_in_family(struct task_struct *task, u32 pid)
{
	enum membership *membership = map_lookup(&family, &pid);
	if (membership)
		return *membership == MEMBER;
	u64 *start = map_lookup(&leaving, &pid);
	return start && *start == start_of_process(task);
}

SECTION("raw_tp/sched_process_fork") int follow_fork(struct task_struct **args)
{
	u32 parent = visible_pid(args[0]), child = visible_pid(args[1]);
	if (child == parent)
		return 0;
	enum membership membership = MEMBER;
	if (launcher && visible_tid(args[0]) == launcher) {
		membership = AWAITS_EXEC;
	} else if (!map_lookup(&family, &parent)) {
		// The reader may have added an earlier process with this ID just after its end.
		map_delete(&family, &child);
		return 0;
	}
	map_update(&family, &child, &membership, 0);
	return 0;
}

INLINE bool has_perf_events(struct task_struct *task)
{
	struct task_struct___before_6_2 *old = (void *)task;
	if (FIELD_EXISTS(old->perf_event_ctxp))
		return KERNEL_FIELD(old, perf_event_ctxp[SOFTWARE_CONTEXT]);
	return KERNEL_FIELD(task, perf_event_ctxp);
}

SECTION("raw_tp/sched_process_exec") int follow_exec(struct task_struct **args)
{
	u32 pid = visible_pid(args[0]);
	enum membership *membership = map_lookup(&family, &pid);
	if (!membership)
		return 0;
	// The kernel takes its events from a process that runs a set-user-ID program, and its frames would
	// then get the names of the program before.
	if (needs_thread_events && !has_perf_events(args[0])) {
		map_delete(&family, &pid);
		__sync_fetch_and_add(&abandoned, 1);
	} else {
		*membership = MEMBER;
	}
	return 0;
}

// Reports whether the thread is a member's, and goes with its whole process.
INLINE bool note_exit(struct task_struct *task, u32 pid)
{
	enum membership *membership = map_lookup(&family, &pid);
	if (!membership)
		return is_in_family(task, pid);
	bool is_member = *membership == MEMBER;
	struct signal_struct *signal = KERNEL_FIELD(task, signal);
	if (KERNEL_FIELD(signal, live.counter))
		return is_member && KERNEL_FIELD(signal, flags) & SIGNAL_GROUP_EXIT;
	u64 start = start_of_process(task);
	if (is_member)
		map_update(&leaving, &pid, &start, 0);
	map_delete(&family, &pid);
	return is_member;
}
