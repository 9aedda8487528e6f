package ptrace

import (
	"io"
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const (
	pageSize = 4096 // the smallest
	redZone  = 128  // a function may keep data this far below the stack pointer
	// An overflow leaves the stack pointer below its stack by up to the size of a frame.
	maxOvershoot = 1 << 20

	// A fiber's stack may be a piece of the heap, and nothing says where it ends.
	maxOpenEndedCopy = 1 << 20
	maxTotalCopy     = 2 << 30
	maxStacks        = 8 // of one thread
)

// A StackCopier copies the live part of every stack that a halted thread is using. It searches
// memory for what to copy, but only the walker decides what is a frame.
type StackCopier struct {
	Memory   io.ReaderAt
	Machine  *machine.Machine
	Mappings []capture.Mapping
	Plan     plan.Plan
	Limit    uint64 // on the copy of one stack

	total uint64
}

// CopyThread fills in a thread's regions.
func (c *StackCopier) CopyThread(thread *capture.Stopped) {
	snapshot := &thread.Snapshot
	sp, ok := snapshot.Regs.Get(c.Machine.CPU.Layout().SP)
	if !ok {
		return
	}
	planned := c.Plan.Run(&snapshot.Regs, thread.ThreadPointer, c.Memory)
	starts := []uint64{sp}
	for _, s := range planned.Stacks {
		if s.LeftAt != 0 {
			starts = append(starts, s.LeftAt)
		}
	}
	for i := 0; i < min(len(starts), maxStacks); i++ { //nolint:intrange // starts grows
		if holds(snapshot.Regions, starts[i]) {
			continue
		}
		top, limit := c.topOf(starts[i], thread.ThreadPointer)
		if j := slices.IndexFunc(planned.Stacks, func(s plan.Stack) bool { return s.Holds(starts[i]) }); j >= 0 {
			top, limit = planned.Stacks[j].High, c.Limit
		}
		if i == 0 {
			snapshot.StackTop = top
		}
		if top != 0 {
			region := c.copy(starts[i]-min(starts[i], redZone), min(top, starts[i]+limit))
			snapshot.Regions = append(snapshot.Regions, region)
			starts = c.appendInterrupted(starts, region)
		}
	}
	planned.AddTo(snapshot)
}

// CopyLeft copies a stack that no thread is on, from where it was left.
func (c *StackCopier) CopyLeft(s plan.Stack) []unwind.Region {
	if !s.Holds(s.LeftAt) {
		return nil
	}
	return []unwind.Region{c.copy(s.LeftAt, min(s.High, s.LeftAt+c.Limit))}
}

func holds(regions []unwind.Region, addr uint64) bool {
	return slices.ContainsFunc(regions, func(r unwind.Region) bool { return addr-r.Addr < uint64(len(r.Data)) })
}

// topOf returns the end of the stack that holds sp, or 0, and how much of it is worth copying.
func (c *StackCopier) topOf(sp, threadPointer uint64) (top, limit uint64) {
	first := sort.Search(len(c.Mappings), func(i int) bool { return c.Mappings[i].End > sp })
	for i := first; i < len(c.Mappings) && c.Mappings[i].Start <= sp+maxOvershoot; i++ {
		m := &c.Mappings[i]
		switch {
		case m.Guard:
			continue
		case m.Path == "[stack]":
			return m.End, c.Limit
		case sp < threadPointer && threadPointer < m.End: // the C library keeps it above a thread's stack
			return threadPointer, c.Limit
		case i > 0 && c.Mappings[i-1].Guard && c.Mappings[i-1].End == m.Start && m.End-sp <= 16*maxOpenEndedCopy:
			return m.End, c.Limit
		}
		return m.End, min(c.Limit, maxOpenEndedCopy)
	}
	return 0, 0
}

// copy reads from the first page that can be read, and up to the first after it that cannot.
func (c *StackCopier) copy(start, end uint64) unwind.Region {
	data := make([]byte, min(end-start, maxTotalCopy-c.total))
	c.total += uint64(len(data))
	for skipped := uint64(0); skipped < min(uint64(len(data)), maxOvershoot); skipped += pageSize - (start+skipped)%pageSize {
		if n, _ := c.Memory.ReadAt(data[skipped:], int64(start+skipped)); n > 0 {
			return unwind.Region{Addr: start + skipped, Data: data[skipped:][:n]}
		}
	}
	return unwind.Region{}
}

// appendInterrupted adds the stack pointers that signals saved when they moved the thread to an
// alternate stack. A struct ucontext there has no link, and describes the stack that it is on.
func (c *StackCopier) appendInterrupted(starts []uint64, region unwind.Region) []uint64 {
	const linkWord, baseWord, sizeWord, largestAlternate = 1, 2, 4, 1 << 30
	word := c.Machine.WordSize()
	at := func(offset int) uint64 {
		r := wire.NewReader(region.Data[offset:])
		return r.Uint(word)
	}
	for i := int(-region.Addr % uint64(word)); i+c.Machine.ContextSP+word <= len(region.Data); i += word {
		addr, base := region.Addr+uint64(i), at(i+baseWord*word)
		if addr-base >= largestAlternate || at(i+linkWord*word) != 0 {
			continue
		}
		size, sp := at(i+sizeWord*word), at(i+c.Machine.ContextSP)
		if size <= largestAlternate && addr-base < size && sp-base >= size && sp >= pageSize {
			starts = append(starts, sp)
		}
	}
	return starts
}
