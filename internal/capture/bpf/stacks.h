// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// Where a native stack ends.

static long note_vma_end(struct task_struct *task, struct vm_area_struct *vma, u64 *end)
{
	*end = vma->vm_end;
	return 0;
}

// Returns the top of the stack that holds sp, or 0 if nothing tells.
INLINE u64 stack_top(struct task_struct *task, u64 sp, const bool has_find_vma)
{
	struct mm_struct *mm = task->mm;
	// The stack pointer runs ahead of the mapping when a large frame has not been touched yet.
	u64 main_top = mm->start_stack + 8;
	if (main_top - sp <= mm->stack_vm * PAGE + (8 << 20))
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

// Returns the frame of the signal that moved a thread to the alternate stack with this top, or 0.
CHECKED_ONCE u64 find_signal_frame(u64 top)
{
	u64 frame = signal_frame_if_size(top, fp_state_size);
	for (u64 size = MIN_FP_STATE; size <= MAX_FP_STATE && !frame; size += FP_STATE_ALIGN) {
		frame = signal_frame_if_size(top, size);
		if (frame)
			fp_state_size = size;
	}
	return frame;
}
