// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// A Go thread's stacks; internal/runtime/golang explains them. A thread is recognized by records
// that point to each other, so that it needs no word from the reader, which would come too late for
// a short process.

// The start of the runtime's g.
struct go_g {
	u64 low, high; // of its stack
	u64 unused[4];
	u64 m;
	u64 saved_sp, saved_pc;
};

enum {
	M_CURG_SINCE_1_25 = 184,
	M_CURG_BEFORE_1_25 = 192,
	M_COPIED = 200,
	G_COPIED = 104, // up to its saved link register
};

struct go_thread {
	u64 m, g0_addr, curg_addr;
	struct go_g g0, curg;
	bool is_pure; // the Go runtime made the thread, without a C library
};

INLINE bool read_g(struct go_g *g, u64 addr, u64 m)
{
	return is_pointer(addr) && !read_user(g, sizeof *g, addr) && g->m == m;
}

INLINE bool find_go_thread(struct go_thread *go, struct task_struct *task, const struct sample *sample)
{
	u32 pid = sample->pid;
	s64 *offset = map_lookup(&g_offsets, &pid);
	u64 block = THREAD_POINTER(task), g = g_in_register(&sample->regs);
	if (block && (offset || USUAL_G_OFFSET != 0))
		g = user_word(block + (offset ? *offset : USUAL_G_OFFSET));
	u64 m = is_pointer(g) ? user_word(g + __builtin_offsetof(struct go_g, m)) : 0;
	if (!is_pointer(m))
		return false;
	go->g0_addr = user_word(m);
	if (!read_g(&go->g0, go->g0_addr, m))
		return false;
	go->m = m;
	go->is_pure = !block || block - m < M_COPIED;
	go->curg_addr = user_word(m + M_CURG_BEFORE_1_25);
	if (read_g(&go->curg, go->curg_addr, m))
		return true;
	go->curg_addr = user_word(m + M_CURG_SINCE_1_25);
	if (!read_g(&go->curg, go->curg_addr, m))
		go->curg_addr = go->curg.low = go->curg.high = 0;
	return true;
}

INLINE bool on_goroutine(const struct go_thread *go, u64 addr)
{
	return addr - go->curg.low < go->curg.high - go->curg.low;
}

INLINE int copy_go_records(const struct go_thread *go)
{
	int chunks = copy_chunk(go->m, M_COPIED) + copy_chunk(go->g0_addr, sizeof go->g0);
	return go->curg_addr ? chunks + copy_chunk(go->curg_addr, G_COPIED) : chunks;
}

// Copies the stack of the goroutine that a thread has left for the system stack.
INLINE int copy_left_goroutine(const struct go_thread *go, u64 sp, u64 bp)
{
	u64 start = on_goroutine(go, go->curg.saved_sp) ? go->curg.saved_sp : go->curg.high;
	// A call to the vdso saves no stack pointer, but the vdso's short chain of frame pointers leads back.
	for (int i = 0; i < 3 && bp - sp < 512; i++)
		bp = user_word(bp);
	if (on_goroutine(go, bp) && bp < start)
		start = bp;
	return start < go->curg.high ? copy_stack(start, go->curg.high) : 0;
}
