//go:build ignore

// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// Runs when a counter overflows or a probe is hit, and copies a thread's registers, its live stacks
// and what its plan asks for to a ring. It uses nothing newer than Linux 5.15, except in the entry
// points that end in with_vma.
//
// Every recording waits for the verifier, which follows each round of a loop and each way through it. So
// loops are short and plain, and nested over global functions. Pointers in the kernel's structs are read with
// KERNEL_FIELD: for each that it sees loaded, the verifier searches all of the kernel's types.
//
// A sample is one struct sample followed by its chunks, perhaps with other threads' records between.
// The first is submitted last, so a reader that sees it can read the rest.

#include "kernel.h"

char program_license[] SECTION("license") = "Dual MIT/GPL";

enum {
	PAGE = 4096,
	BLOCK = 8 * PAGE, // the most that one chunk holds
	RED_ZONE = 128,
	MAX_KERNEL_BYTES = 2048,
};

// Set by the loader.
const volatile u64 stack_limit; // of each stack
const volatile u64 wake_at;     // unread bytes

// Set by the reader at any time.
volatile bool wakes_at_once;

u64 lost;

struct {
	MAP_PROPERTY(type, MAP_TYPE_RINGBUF);
	MAP_PROPERTY(max_entries, PAGE);
} ring SECTION(".maps");

enum record_kind { RECORD_SAMPLE, RECORD_USER_MEMORY, RECORD_KERNEL_FRAMES, RECORD_LAST_STACK, RECORD_PACK, RECORD_WAKE, RECORD_HEAP };

enum { MAX_STACKS = 4, MAX_ANCHORS = 4 };

// As plan.Stack has it.
struct declared_stack {
	u64 low, high, left_at;
};

// What a sample is about, beside its own thread. Each kind of record says what the fields mean.
struct subject {
	u64 address, id;
	u32 kind, pid, tid, unused;
};

struct sample {
	u32 kind, writer;
	u32 pid, tid;
	u32 chunks, user_state;
	u64 time, stack_top;
	s64 value;
	struct subject subject;
	struct user_regs regs;

	// What the plan has found, beside its copies.
	u32 plan_tag;
	u8 stack_count, anchor_count;
	u32 anchor_keys[MAX_ANCHORS];
	u64 anchors[MAX_ANCHORS];
	struct declared_stack stacks[MAX_STACKS];
};

struct chunk {
	u32 kind, writer;
	u64 addr, size;
	u8 data[];
};

// The copying functions return a number of chunks. This one is too large to be real, and survives
// the additions on its way up.
enum { RING_FULL = 1 << 20 };

INLINE int copy_within(u64 addr, u64 size, const u64 capacity)
{
	struct chunk *chunk = ring_reserve(&ring, sizeof *chunk + capacity, 0);
	if (!chunk)
		return RING_FULL;
	// The verifier must see the bound on the very register that is passed.
	asm volatile("" : "+r"(size));
	if (size > capacity || read_user(chunk->data, size, addr)) {
		ring_discard(chunk, RING_NO_WAKEUP);
		return 0;
	}
	*chunk = (struct chunk){RECORD_USER_MEMORY, current_thread(), addr, size};
	ring_submit(chunk, RING_NO_WAKEUP);
	return 1;
}

// A record's size must be a constant, so there are a few to choose from.
CHECKED_ONCE int copy_chunk(u64 addr, u64 size)
{
	if (size <= 256)
		return copy_within(addr, size, 256);
	if (size <= 1024)
		return copy_within(addr, size, 1024);
	if (size <= PAGE)
		return copy_within(addr, size, PAGE);
	if (size <= 3 * PAGE)
		return copy_within(addr, size, 3 * PAGE);
	return copy_within(addr, size, BLOCK);
}

// Copies the pages that are there. An untouched part of a large local array is a hole.
CHECKED_ONCE int copy_pages(u64 addr, u64 end)
{
	int chunks = 0;
	for (int i = 0; i <= BLOCK / PAGE && addr < end; i++) {
		u64 next = (addr | (PAGE - 1)) + 1;
		chunks += copy_chunk(addr, (next < end ? next : end) - addr);
		addr = next;
	}
	return chunks;
}

// Copies the block at addr of a stack that ends at end.
INLINE int copy_block(u64 addr, u64 end)
{
	if (end - addr > BLOCK)
		end = addr + BLOCK;
	return copy_chunk(addr, end - addr) ?: copy_pages(addr, end);
}

// Is added to the chunks of the last block to copy.
enum { LAST_BLOCK = 1 << 30 };

// Copies a block of the stack from sp to its top or, if that is 0, to the first block with nothing in it.
CHECKED_ONCE int copy_nth_block(u64 sp, u64 top, u64 n)
{
	u64 start = (sp - RED_ZONE) & ~7ULL, end = start + RED_ZONE + stack_limit;
	if (top && top < end)
		end = top;
	u64 addr = start + n * BLOCK;
	if (addr >= end)
		return LAST_BLOCK;
	u32 chunks = copy_block(addr, end);
	bool is_last = end - addr <= BLOCK || chunks >= RING_FULL || (!chunks && !top);
	return is_last ? chunks + LAST_BLOCK : chunks;
}

CHECKED_ONCE int copy_stack(u64 sp, u64 top)
{
	int chunks = 0;
	for (u64 n = 0; n <= stack_limit / BLOCK + 1 && !(chunks & LAST_BLOCK); n++)
		chunks += copy_nth_block(sp, top, n);
	return chunks & ~LAST_BLOCK;
}

INLINE int copy_kernel_frames(void *context)
{
	struct chunk *chunk = ring_reserve(&ring, sizeof *chunk + MAX_KERNEL_BYTES, 0);
	if (!chunk)
		return RING_FULL;
	long size = get_stack(context, chunk->data, MAX_KERNEL_BYTES, 0);
	*chunk = (struct chunk){RECORD_KERNEL_FRAMES, current_thread(), 0, size > 0 ? size : 0};
	ring_submit(chunk, RING_NO_WAKEUP);
	return 1;
}

INLINE u64 user_word(u64 addr)
{
	u64 word; // a failed read leaves zero
	read_user(&word, sizeof word, addr);
	return word;
}

#include "ids.h"
#include "family.h"
#include "probes.h"
#include "plan.h"
#include "stacks.h"

// A sample's first record. The reader passes over the run.
struct head {
	struct sample sample;
	struct run run;
};

// Waking the reader costs the target more than the sample does, so it mostly comes by itself.
INLINE u64 wakeup_if_due(void)
{
	return wakes_at_once || ring_query(&ring, RING_QUERY_UNREAD) >= wake_at ? RING_FORCE_WAKEUP : RING_NO_WAKEUP;
}

INLINE bool counts_if_lost(enum record_kind kind)
{
	return kind == RECORD_SAMPLE || kind == RECORD_HEAP;
}

// The subject may be null.
INLINE int take_sample(void *context, enum record_kind kind, u32 pid, s64 value, const struct subject *subject, bool in_kernel, const bool has_find_vma)
{
	struct head *head = ring_reserve(&ring, sizeof *head, 0);
	if (!head) {
		__sync_fetch_and_add(&lost, counts_if_lost(kind));
		return 0;
	}
	struct sample *sample = &head->sample;
	struct task_struct *task = current_task();
	sample->kind = kind;
	sample->writer = current_thread();
	sample->pid = pid;
	sample->tid = visible_tid(task) ?: pid; // a thread gives up its ID just before its end
	sample->time = monotonic_time();
	sample->value = value;
	sample->subject = subject ? *subject : (struct subject){};
	sample->stack_top = 0;
	sample->plan_tag = 0;
	sample->stack_count = 0;
	sample->anchor_count = 0;
	read_kernel(&sample->regs, sizeof sample->regs, task_regs(task));

	sample->chunks = in_kernel ? copy_kernel_frames(context) : 0;
	if (task->flags & (PF_KTHREAD | PF_IO_WORKER)) {
		sample->user_state = USER_NONE;
	} else if (!main_stack_start(task)) { // in an exit, or in an exec with the old registers
		sample->user_state = USER_GONE;
	} else {
		sample->user_state = user_state(&sample->regs);
		run_plan(&head->run, sample);
		sample->chunks += has_find_vma ? copy_stacks_with_vma(sample) : copy_stacks_without_vma(sample);
	}

	u64 wakeup = wakeup_if_due();
	if (sample->chunks >= RING_FULL) {
		__sync_fetch_and_add(&lost, counts_if_lost(kind));
		ring_discard(sample, wakeup);
	} else {
		ring_submit(sample, wakeup);
	}
	return 0;
}

// Returns the current process if a counter's event is to be a sample, or else 0.
INLINE u32 counted_pid(struct bpf_perf_event_data *context)
{
	struct task_struct *task = current_task();
	u32 pid = visible_pid(task);
	if (!pid) // an idle CPU, or a process outside the reader's namespace
		return 0;
	if (watched == SCOPE_FAMILY && (pid == reader_pid || !is_in_family(task, pid)))
		return 0;
	if (context->sample_period > 1 && is_resting()) // a period of 1 is an event of the program's own
		return 0;
	return is_due() ? pid : 0;
}

INLINE int on_counter(struct bpf_perf_event_data *context, const bool has_find_vma)
{
	u32 pid = counted_pid(context);
	if (!pid)
		return 0;
	return take_sample(context, RECORD_SAMPLE, pid, context->sample_period * every, 0, is_in_kernel(&context->regs), has_find_vma);
}

INLINE int on_probe(void *context, const bool has_find_vma)
{
	u32 pid = visible_pid(current_task());
	u64 cookie = attach_cookie(context);
	if (!is_watched(pid, cookie >> 32) || !is_due())
		return 0;
	return take_sample(context, RECORD_SAMPLE, pid, weight_at(cookie, context) * every, 0, probes_kernel, has_find_vma);
}

// Returning 0 would hide the event from every other tracer on the machine.
INLINE int on_tracepoint(void *context, const bool has_find_vma)
{
	on_probe(context, has_find_vma);
	return 1;
}

// Freeing a process's memory takes CPU time, in which its stacks are gone. Newer kernels come here before that.
SECTION("raw_tp/sched_process_exit") int follow_exit(void *context)
{
	struct task_struct *task = current_task();
	u32 pid = visible_pid(task);
	if (!note_exit(task, pid) || !copies_last_stacks || !KERNEL_FIELD(task, mm) || ring_query(&ring, RING_QUERY_UNREAD) >= wake_at)
		return 0;
	return take_sample(context, RECORD_LAST_STACK, pid, 0, 0, false, false);
}

#define ENTRY_POINTS(section, name, handler)                                                       \
	SECTION(section) int name##_with_vma(void *context) { return handler(context, true); }     \
	SECTION(section) int name##_without_vma(void *context) { return handler(context, false); }

ENTRY_POINTS("perf_event", counter, on_counter)
ENTRY_POINTS("kprobe", probe, on_probe)
ENTRY_POINTS("tracepoint", tracepoint, on_tracepoint)

// Parsing an object takes time for all that it holds, so most recordings load one without these.
#ifndef BASIC
// Sends a sample that ends with its subject: it has no thread, and no stack. Reports whether there was room.
INLINE bool send_note(enum record_kind kind, s64 value, const struct subject *subject)
{
	struct sample *note = ring_reserve(&ring, __builtin_offsetof(struct sample, regs), 0);
	if (!note)
		return false;
	note->kind = kind;
	note->writer = 0;
	note->pid = 0;
	note->time = monotonic_time();
	note->value = value;
	note->subject = *subject;
	ring_submit(note, wakeup_if_due());
	return true;
}

#include "calls.h"
#include "waits.h"
#include "heap.h"

ENTRY_POINTS("perf_event", waiting, on_timer_or_switch)
ENTRY_POINTS("raw_tp/sched_waking", waking, on_waking)
ENTRY_POINTS("kprobe", allocator, on_allocator)

const enum role *exported_role;
#endif

// These put the records' types into the object, where bpf2go makes Go types of them.
const struct sample *exported_sample;
const struct chunk *exported_chunk;
const enum record_kind *exported_record_kind;
const enum op *exported_op;
const enum plan_limit *exported_plan_limit;
