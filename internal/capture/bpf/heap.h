// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// Follows the calls of an allocator. A call is sampled as it begins, while its stack is whole, and gets
// its address as it returns.
//
// The map of blocks is the truth about which are live. Notes of frees only let the reader forget sooner,
// so one that is lost cannot make a leak. Mappings can be freed in part, so those the reader keeps.

// What a probed instruction is. It is the low half of the probe's cookie, and the process is the high one.
enum role {
	ROLE_MALLOC,         // (size)
	ROLE_CALLOC,         // (count, size)
	ROLE_MEMALIGN,       // (alignment, size)
	ROLE_POSIX_MEMALIGN, // (&block, alignment, size)
	ROLE_REALLOC,        // (block, size)
	ROLE_MMAP,
	ROLE_MREMAP,
	ROLE_FREE,
	ROLE_MUNMAP,
	ROLE_THROW, // the call in progress will not return
	ROLE_RETURN,
};

// The subject's kind, as capture.HeapChange has them.
enum heap_change { HEAP_ALLOCATING, HEAP_FAILED, HEAP_FREED, HEAP_MAPPING, HEAP_REMAPPING, HEAP_MAPPED, HEAP_UNMAPPED };

enum { MAP_FIXED = 0x10, MAP_ANONYMOUS = 0x20, ROOM_FOR_MAPPINGS = 1 << 20, LAST_ERROR = 4095 };

#define IMPOSSIBLE_SIZE (1ULL << 48)

bool heap_stopped; // set by the reader, since removing the probes takes a while

u64 last_id;
u64 untracked;      // sampled blocks for which the map had no room
u64 unseen_frees;   // blocks whose address was handed out again
u64 lost_map_notes; // changes to mappings that found no room

// A block in one program of one process.
struct block {
	u64 address, process_start;
	u32 pid, execs;
};

struct {
	MAP_PROPERTY(type, MAP_TYPE_HASH);
	MAP_PROPERTY(max_entries, 1);
	MAP_PROPERTY(map_flags, MAP_NO_PREALLOC);
	struct block *key;
	u64 *value; // the sample's ID
} blocks SECTION(".maps");

// A thread's outermost call of the allocator. Those that it makes in turn are not counted.
struct call {
	u64 thread_start;
	u64 sp; // 0 between calls
	u64 id; // 0 unless it is sampled
	u64 size;
	u64 pointer, old_id; // the first argument, and the sample of the block that realloc was given
	enum role role;
};

struct {
	MAP_PROPERTY(type, MAP_TYPE_LRU_HASH);
	MAP_PROPERTY(max_entries, 1);
	u32 *key;
	struct call *value;
} calls SECTION(".maps");

INLINE struct call *call_of(struct task_struct *task)
{
	u32 tid = task->pid;
	u64 start = task->start_time;
	struct call *call = map_lookup(&calls, &tid);
	if (call && call->thread_start == start)
		return call;
	map_update(&calls, &tid, &(struct call){.thread_start = start}, 0);
	return map_lookup(&calls, &tid);
}

INLINE struct block block_at(struct task_struct *task, u32 pid, u64 address)
{
	return (struct block){address, start_of_process(task), pid, task->self_exec_id};
}

// Returns the ID of the block, or 0 if it was not sampled.
INLINE u64 take_block(const struct block *block)
{
	u64 *found = map_lookup(&blocks, block);
	if (!found)
		return 0;
	u64 id = *found;
	map_delete(&blocks, block);
	return id;
}

INLINE void put_block(const struct block *block, u64 id)
{
	if (map_update(&blocks, block, &id, 0))
		__sync_fetch_and_add(&untracked, 1);
}

INLINE bool has_room(void)
{
	return ring_query(&ring, RING_QUERY_UNREAD) + ROOM_FOR_MAPPINGS < ring_query(&ring, RING_QUERY_SIZE);
}

INLINE void note_block(enum heap_change change, u64 id)
{
	if (id && has_room())
		send_note(RECORD_HEAP, 0, &(struct subject){.kind = change, .id = id});
}

INLINE void note_mapping(enum heap_change change, u32 pid, u64 id, u64 address, u64 length)
{
	if (!send_note(RECORD_HEAP, length, &(struct subject){.kind = change, .pid = pid, .id = id, .address = address}))
		__sync_fetch_and_add(&lost_map_notes, 1);
}

INLINE void end_call(struct task_struct *task, u32 pid, struct call *call, u64 result)
{
	call->sp = 0;
	if (call->role == ROLE_MMAP || call->role == ROLE_MREMAP) {
		if (call->id)
			note_mapping(HEAP_MAPPED, pid, call->id, result >= (u64)-LAST_ERROR ? 0 : result, call->size);
		return;
	}
	if (call->role == ROLE_POSIX_MEMALIGN)
		result = (u32)result ? 0 : user_word(call->pointer);
	struct block block = block_at(task, pid, result);
	if (!result) {
		note_block(HEAP_FAILED, call->id);
		block.address = call->pointer;
		if (call->old_id && call->size) { // the old block stays
			put_block(&block, call->old_id);
			return;
		}
	} else {
		if (take_block(&block))
			__sync_fetch_and_add(&unseen_frees, 1);
		if (call->id)
			put_block(&block, call->id);
	}
	note_block(HEAP_FREED, call->old_id);
}

INLINE u64 size_asked_for(enum role role, const u64 args[4])
{
	if (role == ROLE_MALLOC)
		return args[0];
	if (role == ROLE_CALLOC)
		return (args[0] | args[1]) >= IMPOSSIBLE_SIZE ? IMPOSSIBLE_SIZE : args[0] * args[1];
	return role == ROLE_POSIX_MEMALIGN || role == ROLE_MREMAP ? args[2] : args[1];
}

INLINE int on_allocator(struct user_regs *regs, const bool has_find_vma)
{
	struct task_struct *task = current_task();
	u64 cookie = attach_cookie(regs);
	u32 pid = cookie >> 32;
	enum role role = (u32)cookie;
	if (heap_stopped || visible_pid(task) != pid) // a vfork child shares its parent's probes
		return 0;
	const u64 args[4] = call_args(regs);

	// Memory is given up as a call begins, since another thread may have it before that returns.
	if (role == ROLE_FREE) {
		struct block block = block_at(task, pid, args[0]);
		note_block(HEAP_FREED, take_block(&block));
		return 0;
	}
	if (role == ROLE_MUNMAP || (role == ROLE_MMAP && args[3] & MAP_FIXED)) {
		if (args[0] % PAGE == 0)
			note_mapping(HEAP_UNMAPPED, pid, 0, args[0], args[1]);
		if (role == ROLE_MUNMAP)
			return 0;
	}

	struct call *call = call_of(task);
	if (!call)
		return 0;
	if (role == ROLE_RETURN || role == ROLE_THROW) {
		// A handler that new has called may catch an exception, but then counts as the program again.
		if (call->sp && (role == ROLE_THROW || regs->sp >= call->sp))
			end_call(task, pid, call, role == ROLE_THROW ? 0 : call_result(regs));
		return 0;
	}
	if (regs->sp <= call->sp)
		return 0;

	u64 size = size_asked_for(role, args);
	*call = (struct call){.thread_start = call->thread_start, .sp = regs->sp, .size = size, .pointer = args[0], .role = role};
	if (role == ROLE_REALLOC) {
		struct block block = block_at(task, pid, args[0]);
		call->old_id = take_block(&block);
	}
	bool is_mapping = role == ROLE_MMAP || role == ROLE_MREMAP;
	if (!size || size >= IMPOSSIBLE_SIZE || (role == ROLE_MMAP && !(args[3] & MAP_ANONYMOUS && (u32)args[2])))
		return 0;
	// A block's chance is its share of the interval, and it then weighs the whole of that.
	if (!is_mapping && size < every && (random_number() * every >> 32) >= size)
		return 0;

	call->id = __sync_fetch_and_add(&last_id, 1) + 1;
	if (role == ROLE_MREMAP)
		note_mapping(HEAP_REMAPPING, pid, call->id, args[0], args[1]);
	if (!has_room()) {
		__sync_fetch_and_add(&lost, 1);
		if (role != ROLE_MREMAP)
			call->id = 0;
		return 0;
	}
	struct subject subject = {.kind = is_mapping ? HEAP_MAPPING : HEAP_ALLOCATING, .pid = pid, .id = call->id};
	return take_sample(regs, RECORD_HEAP, pid, is_mapping || size > every ? size : every, &subject, false, has_find_vma);
}
