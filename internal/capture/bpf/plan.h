// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// Runs a plan exactly as internal/capture/plan does, which explains the steps. Only here can a run also be out of time.
//
// A run keeps its state in its own records, so another may interrupt it.

enum plan_limit {
	NUM_SLOTS = 32,
	MAX_STEPS = 256,
	MAX_RUN = 48 << 10,
	MAX_COPY = 512,
	MAX_COPIED = 512 << 10,
	COPY_HEADER = 16,
};

// Set by the loader, in nanoseconds: what a run may take, and what makes it a long one.
const volatile u64 plan_time, long_plan;

u64 late_plans; // that were stopped by plan_time

// A timer goes on during a run, so long ones in a row would leave the program no time at all. After one, a
// CPU takes no sample until the target has had as long again. That keeps stacks whole, where stopping the run would cut them.
enum { RESTING_CPUS = 256 };
u64 rests_owed[RESTING_CPUS];
u64 rested_samples;

// Only a tick that finds the target running pays. On a busy machine a rest by the clock would go to other programs.
INLINE bool is_resting(void)
{
	u64 *owed = &rests_owed[current_cpu() % RESTING_CPUS], tick = 2 * long_plan;
	if (!*owed)
		return false;
	*owed -= tick < *owed ? tick : *owed;
	__sync_fetch_and_add(&rested_samples, 1);
	return true;
}

// The loader turns a step that reads the pc or a register into an OP_REGISTER of a word of user_regs.
enum op {
	OP_ADD,
	OP_SUBTRACT,
	OP_MASK,
	OP_REGISTER,
	OP_THREAD_POINTER,
	OP_LOAD,
	OP_COPY,
	OP_STACK,
	OP_ANCHOR,
	OP_JUMP_IF_EQUAL,
	OP_JUMP_IF_BELOW,
	OP_SCALE,
	OP_COPY_UP_TO,
	OP_SHIFT_RIGHT,
	OP_AND,
	OP_XOR,
};

struct step {
	u8 op, a, b, c;
	u32 n;
	u64 value;
};

struct plan {
	u64 length;
	struct step steps[MAX_STEPS];
};

// Processes with equal plans share one. The first is for those that have none of their own.
struct {
	MAP_PROPERTY(type, MAP_TYPE_ARRAY);
	MAP_PROPERTY(max_entries, 1);
	u32 *key;
	struct plan *value;
} plans SECTION(".maps");

struct assignment {
	u32 index; // into plans
	u32 tag;   // goes into each sample, for the reader
};

// By process.
struct {
	MAP_PROPERTY(type, MAP_TYPE_HASH);
	MAP_PROPERTY(max_entries, 1);
	u32 *key;
	struct assignment *value;
} assignments SECTION(".maps");

enum {
	PACK = 4 * (COPY_HEADER + MAX_COPY),
	SMALL_COPY = 64,
	MAX_PACKS = MAX_COPIED / (PACK * 3 / 4) + 1, // all but the last are over three quarters full
	FEW_PACKS = 18,
	FEW_STEPS = 4,
	SOME_STEPS = 24 * FEW_STEPS,
	MANY_STEPS = 24 * SOME_STEPS,
	STEPS_FOR_A_FAULT = 64, // take about as long as one read that fails
};

// A chunk that holds many copies: each a struct copy, and then its bytes in whole words.
struct pack {
	u32 kind, writer;
	u64 unused, size;
	u8 data[PACK];
};

struct copy {
	u64 addr, size;
};

// On the stack, the verifier would check each of its bytes at every call.
struct run {
	u64 slots[NUM_SLOTS];
	u64 latest_addr; // of the latest copy, which ends the pack
	u32 latest_size;
	u32 next, taken, copied;
	u32 faults, spent; // reads that have failed, and nanoseconds
	u64 timed_at;
};

enum progress { ENDED, GOES_ON, NEEDS_PACK };

// A fault costs more than all the rest, so what cannot be an address is not followed.
INLINE bool is_address(u64 value)
{
	return value >= 16 * PAGE && value < 1ULL << 48;
}

#define in_whole_words(size) (((size) + 7) & ~7ULL)

// The verifier must see a bound on the very register that is used.
#define KEEP(variable) asm volatile("" : "+r"(variable))

INLINE enum progress append_within(struct run *run, struct pack *pack, u64 addr, u64 size, const u64 capacity)
{
	u64 used = pack->size;
	KEEP(used);
	KEEP(size);
	if (used > PACK - COPY_HEADER - capacity || size > capacity)
		return NEEDS_PACK;
	struct copy *copy = (struct copy *)(pack->data + used);
	if (read_user(copy + 1, size, addr)) {
		run->faults++;
		return GOES_ON;
	}
	*copy = (struct copy){addr, size};
	pack->size += COPY_HEADER + in_whole_words(size);
	run->copied += COPY_HEADER + in_whole_words(size);
	run->latest_addr = addr;
	run->latest_size = size;
	return GOES_ON;
}

CHECKED_ONCE int append_copy(struct run *run, struct pack *pack, u64 addr, u64 size)
{
	if (!run || size > MAX_COPY || run->copied + COPY_HEADER + in_whole_words(size) > MAX_COPIED)
		return ENDED;
	run->latest_size = 0;
	if (!size || !is_address(addr))
		return GOES_ON;
	if (!pack)
		return NEEDS_PACK;
	if (size <= SMALL_COPY)
		return append_within(run, pack, addr, size, SMALL_COPY);
	return append_within(run, pack, addr, size, MAX_COPY);
}

CHECKED_ONCE int load(struct run *run, struct pack *pack, u64 *to, u64 addr)
{
	if (!run || !to)
		return 0;
	u64 size = run->latest_size, offset = addr - run->latest_addr;
	if (size >= 8 && offset <= size - 8 && pack) {
		offset += pack->size - in_whole_words(size);
		KEEP(offset);
		if (offset <= PACK - 8)
			*to = *(u64 *)(pack->data + offset);
	} else if (is_address(addr)) {
		if (read_user(to, sizeof *to, addr)) // which leaves zero
			run->faults++;
	} else {
		*to = 0;
	}
	return 0;
}

INLINE enum progress take_step(struct run *run, const struct plan *plan, struct sample *sample, struct pack *pack)
{
	u64 index = run->next;
	KEEP(index);
	if (index >= MAX_STEPS || index >= plan->length || run->taken >= MAX_RUN)
		return ENDED;
	const struct step *step = &plan->steps[index];
	u64 *a = &run->slots[step->a % NUM_SLOTS];
	u64 b = run->slots[step->b % NUM_SLOTS];
	u64 n = step->n, count;
	KEEP(n);
	switch (step->op) {
	case OP_ADD:
		*a = b + step->value;
		break;
	case OP_SUBTRACT:
		*a = b - run->slots[step->c % NUM_SLOTS];
		break;
	case OP_MASK:
		*a = b & step->value;
		break;
	case OP_SHIFT_RIGHT:
		*a = b >> ((run->slots[step->c % NUM_SLOTS] + step->value) % 64);
		break;
	case OP_AND:
		*a = b & run->slots[step->c % NUM_SLOTS];
		break;
	case OP_XOR:
		*a = b ^ run->slots[step->c % NUM_SLOTS];
		break;
	case OP_REGISTER:
		*a = n < sizeof sample->regs / 8 ? ((u64 *)&sample->regs)[n] : 0;
		break;
	case OP_THREAD_POINTER:
		*a = THREAD_POINTER(current_task());
		break;
	case OP_LOAD:
		load(run, pack, a, b + step->value);
		break;
	case OP_SCALE:
		*a = b + run->slots[step->c % NUM_SLOTS] * step->value;
		break;
	case OP_COPY_UP_TO:
		count = run->slots[step->c % NUM_SLOTS];
		n = count < n ? count : n;
		__attribute__((fallthrough));
	case OP_COPY: {
		enum progress progress = append_copy(run, pack, b + step->value, n);
		if (progress != GOES_ON)
			return progress;
		break;
	}
	case OP_STACK:
		count = sample->stack_count;
		KEEP(count);
		if (count < MAX_STACKS) {
			sample->stacks[count] = (struct declared_stack){*a, b, run->slots[step->c % NUM_SLOTS]};
			sample->stack_count++;
		}
		break;
	case OP_ANCHOR:
		count = sample->anchor_count;
		KEEP(count);
		if (count < MAX_ANCHORS) {
			sample->anchor_keys[count] = n;
			sample->anchors[count] = *a;
			sample->anchor_count++;
		}
		break;
	case OP_JUMP_IF_EQUAL:
		if (*a == b)
			run->next = n - 1;
		break;
	case OP_JUMP_IF_BELOW:
		if (*a < b)
			run->next = n - 1;
		break;
	}
	run->next++;
	run->taken++;
	return GOES_ON;
}

CHECKED_ONCE int take_few_steps(struct run *run, const struct plan *plan, struct sample *sample, struct pack *pack)
{
	if (!run || !plan || !sample)
		return ENDED;
#pragma nounroll
	for (int i = 0; i < FEW_STEPS; i++) {
		enum progress progress = take_step(run, plan, sample, pack);
		if (progress != GOES_ON)
			return progress;
	}
	return GOES_ON;
}

// Steps are no measure of time: one that faults or misses the caches takes as long as dozens of others.
// Most runs are too short to need the clock.
CHECKED_ONCE int is_out_of_time(struct run *run)
{
	if (!run || run->taken + run->faults * STEPS_FOR_A_FAULT < MANY_STEPS)
		return false;
	u64 now = monotonic_time(), since = now - run->timed_at;
	run->timed_at = now;
	// One long delay is not the plan's doing: the CPU was taken away, as a virtual one can be.
	run->spent += since < plan_time / 3 ? since : plan_time / 3;
	if (run->spent < plan_time)
		return false;
	__sync_fetch_and_add(&late_plans, 1);
	return true;
}

CHECKED_ONCE int take_some_steps(struct run *run, const struct plan *plan, struct sample *sample, struct pack *pack)
{
	if (is_out_of_time(run))
		return ENDED;
	enum progress progress = GOES_ON;
#pragma nounroll
	for (int i = 0; i < SOME_STEPS / FEW_STEPS && progress == GOES_ON; i++)
		progress = take_few_steps(run, plan, sample, pack);
	return progress;
}

CHECKED_ONCE int take_many_steps(struct run *run, const struct plan *plan, struct sample *sample, struct pack *pack)
{
	enum progress progress = GOES_ON;
#pragma nounroll
	for (int i = 0; i < MANY_STEPS / SOME_STEPS && progress == GOES_ON; i++)
		progress = take_some_steps(run, plan, sample, pack);
	return progress;
}

// Counts the pack in the sample's chunks.
CHECKED_ONCE int fill_pack(struct run *run, const struct plan *plan, struct sample *sample)
{
	if (!run || !sample)
		return ENDED;
	struct pack *pack = ring_reserve(&ring, sizeof *pack, 0);
	if (!pack) {
		sample->chunks += RING_FULL;
		return ENDED;
	}
	pack->kind = RECORD_PACK;
	pack->writer = sample->writer;
	pack->size = 0;
	enum progress progress = GOES_ON;
#pragma nounroll
	for (int i = 0; i <= MAX_RUN / MANY_STEPS && progress == GOES_ON; i++)
		progress = take_many_steps(run, plan, sample, pack);
	ring_submit(pack, RING_NO_WAKEUP);
	sample->chunks++;
	return progress;
}

CHECKED_ONCE int fill_few_packs(struct run *run, const struct plan *plan, struct sample *sample)
{
	enum progress progress = NEEDS_PACK;
#pragma nounroll
	for (int i = 0; i < FEW_PACKS && progress != ENDED; i++)
		progress = fill_pack(run, plan, sample);
	return progress;
}

// A child runs its parent's program until it execs.
INLINE struct assignment *assignment_of(struct task_struct *task, u32 pid)
{
	struct assignment *own = map_lookup(&assignments, &pid);
	if (own)
		return own;
	struct task_struct *leader = KERNEL_FIELD(task, group_leader);
	if (!(KERNEL_FIELD(leader, flags) & PF_FORKNOEXEC))
		return 0;
	u32 parent = visible_pid(KERNEL_FIELD(task, real_parent));
	return map_lookup(&assignments, &parent);
}

// Tags the sample, and returns the index of its plan.
CHECKED_ONCE int choose_plan(struct sample *sample)
{
	struct assignment *assignment = sample ? assignment_of(current_task(), sample->pid) : 0;
	if (!assignment)
		return 0;
	sample->plan_tag = assignment->tag;
	return assignment->index;
}

CHECKED_ONCE int run_plan(struct run *run, struct sample *sample)
{
	u32 index = choose_plan(sample);
	struct plan *plan = map_lookup(&plans, &index);
	if (!run || !plan || !sample)
		return 0;
	*run = (struct run){.timed_at = sample->time};
	// Most plans end before their first copy, and so need no pack.
	enum progress progress = take_many_steps(run, plan, sample, 0);
#pragma nounroll
	for (int i = 0; i <= MAX_PACKS / FEW_PACKS && progress != ENDED; i++)
		progress = fill_few_packs(run, plan, sample);
	if (long_plan && run->spent > long_plan)
		rests_owed[current_cpu() % RESTING_CPUS] = run->spent;
	return 0;
}
