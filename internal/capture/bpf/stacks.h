// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// Which stacks a thread is using, and where they end.

static long note_vma_end(struct task_struct *task, struct vm_area_struct *vma, u64 *end)
{
	*end = vma->vm_end;
	return 0;
}

// Returns 0 for a thread that has no memory, or is in an exec.
INLINE u64 main_stack_start(struct task_struct *task)
{
	struct mm_struct *mm = KERNEL_FIELD(task, mm);
	return mm ? KERNEL_FIELD(mm, start_stack) : 0;
}

// Returns the top of the stack that holds sp, or 0 if nothing tells.
INLINE u64 stack_top(struct task_struct *task, u64 sp, const bool has_find_vma)
{
	struct mm_struct *mm = KERNEL_FIELD(task, mm);
	// The stack pointer runs ahead of the mapping when a large frame has not been touched yet.
	u64 main_top = KERNEL_FIELD(mm, start_stack) + 8;
	if (main_top - sp <= KERNEL_FIELD(mm, stack_vm) * PAGE + (8 << 20))
		return main_top;

	// glibc and musl put a thread's control block at the top of its stack. Looking up the mapping
	// costs an interrupt, so it is done only if the stack may be another one, such as a fiber's.
	u64 block = THREAD_POINTER(task), end = 0;
	if (block - sp <= 2 * BLOCK)
		return block;
	if (has_find_vma)
		find_vma(task, sp, note_vma_end, &end, 0);
	if (end)
		return block > sp && block < end ? block : end;
	return block - sp <= 64 << 20 && task->pid != task->tgid ? block : 0;
}

// The size of the floating-point state in a signal's frame depends on the CPU, so the last one found
// is tried first.
u64 fp_state_size;

CHECKED_ONCE u64 signal_frame_if_size(u64 top, u64 size)
{
	u64 frame = signal_frame_for(top, size);
	return is_signal_frame(frame, top, size) ? frame : 0;
}

enum { FEW_SIZES = 16 };

CHECKED_ONCE u64 signal_frame_among_sizes(u64 top, u64 least)
{
#pragma nounroll
	for (u64 i = 0; i < FEW_SIZES; i++) {
		u64 size = least + i * FP_STATE_ALIGN;
		u64 frame = signal_frame_if_size(top, size);
		if (frame) {
			fp_state_size = size;
			return frame;
		}
	}
	return 0;
}

// Returns the frame of the signal that moved a thread to the alternate stack with this top, or 0.
CHECKED_ONCE u64 find_signal_frame(u64 top)
{
	u64 frame = signal_frame_if_size(top, fp_state_size);
#pragma nounroll
	for (u64 size = MIN_FP_STATE; size <= MAX_FP_STATE && !frame; size += FEW_SIZES * FP_STATE_ALIGN)
		frame = signal_frame_among_sizes(top, size);
	return frame;
}

struct span {
	u64 start, top; // the top is 0 if nothing tells
};

// An alternate stack, the one that its signal interrupted, and those that the plan declares.
enum { MAX_COPIED_STACKS = 2 + MAX_STACKS };

struct copied_stacks {
	u64 count;
	struct span spans[MAX_COPIED_STACKS];
};

// Returns the top of the declared stack that holds addr, or 0.
CHECKED_ONCE u64 declared_top(const struct sample *sample, u64 addr)
{
	if (!sample)
		return 0;
	for (int i = 0; i < MAX_STACKS && i < sample->stack_count; i++) {
		const struct declared_stack *stack = &sample->stacks[i];
		if (stack->low <= addr && addr < stack->high)
			return stack->high;
	}
	return 0;
}

// An old kernel refuses a program that so much as refers to a callback, so there are two of these.
CHECKED_ONCE u64 native_top_with_vma(u64 sp)
{
	return stack_top(current_task(), sp, true);
}

CHECKED_ONCE u64 native_top_without_vma(u64 sp)
{
	return stack_top(current_task(), sp, false);
}

CHECKED_ONCE int copy_unless_copied(struct copied_stacks *copied, u64 start, u64 top)
{
	if (!copied)
		return 0;
	u64 count = copied->count;
	KEEP(count);
	if (count >= MAX_COPIED_STACKS)
		return 0;
	struct span *added = &copied->spans[count];
#pragma nounroll
	for (u64 i = 0; i < MAX_COPIED_STACKS && i < *(volatile u64 *)&copied->count; i++) {
		const struct span *span = &copied->spans[i];
		if (start - span->start < (span->top ? span->top - span->start : stack_limit) || (top && top == span->top))
			return 0;
	}
	*added = (struct span){start, top};
	copied->count++;
	return copy_stack(start, top);
}

INLINE u64 top_of(const struct sample *sample, u64 addr, const bool has_find_vma)
{
	return declared_top(sample, addr) ?: has_find_vma ? native_top_with_vma(addr) : native_top_without_vma(addr);
}

INLINE int copy_stacks_in_use(struct task_struct *task, struct sample *sample, const bool has_find_vma)
{
	struct copied_stacks copied = {};
	u64 sp = sample->regs.sp;
	int chunks = 0;
	if (sp - task->sas_ss_sp < task->sas_ss_size) {
		sample->stack_top = task->sas_ss_sp + task->sas_ss_size;
		chunks += copy_unless_copied(&copied, sp, sample->stack_top);
		u64 frame = find_signal_frame(sample->stack_top);
		if (!frame)
			return chunks;
		sp = user_word(frame + SIGNAL_FRAME_SP);
	}
	u64 top = top_of(sample, sp, has_find_vma);
	if (!sample->stack_top)
		sample->stack_top = top;
	chunks += copy_unless_copied(&copied, sp, top);
#pragma nounroll
	for (int i = 0; i < MAX_STACKS && i < sample->stack_count; i++) {
		u64 start = sample->stacks[i].left_at;
		if (start)
			chunks += copy_unless_copied(&copied, start, top_of(sample, start, has_find_vma));
	}
	return chunks;
}

CHECKED_ONCE int copy_stacks_with_vma(struct sample *sample)
{
	return sample ? copy_stacks_in_use(current_task(), sample, true) : 0;
}

CHECKED_ONCE int copy_stacks_without_vma(struct sample *sample)
{
	return sample ? copy_stacks_in_use(current_task(), sample, false) : 0;
}
