package dump

import (
	"io"
	"math"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// walkReading copies more and more until the walk has enough. Nothing says where a stack ends, and
// a signal's frame may lead to another.
func (t *target) walkReading(thread *capture.Stopped, memory io.ReaderAt) stack.Trace {
	const firstCopy, maxCopy, maxRounds = 64 << 10, 256 << 20, 64
	const guessReach = 1 << 20 // a guess that fails hides what it lacked
	base, hasSP := thread.Snapshot.Regs.Get(t.cpu.Layout().SP)
	if !hasSP {
		return stack.Trace{End: stack.EndMemoryMissing}
	}
	c := pageCopier{memory: memory}
	c.startAt(base)
	size := uint64(firstCopy)
	for round := 1; ; round++ {
		grew := c.copyUpTo(base + size)
		thread.Snapshot.Regions = c.regions
		trace := t.walkThread(thread)
		reached := t.walker.LastStackPointer()
		switch {
		case trace.End != stack.EndMemoryMissing && trace.End != stack.EndNoRule, round == maxRounds:
			return trace
		case reached < base || reached-base > size:
			base, size = reached, firstCopy
			c.startAt(base)
		case !grew, size == maxCopy, trace.End == stack.EndNoRule && base+size-reached >= guessReach:
			return trace
		default:
			size *= 4
		}
	}
}

// A pageCopier reads page by page, since a stack that has overflowed starts in a hole.
type pageCopier struct {
	memory  io.ReaderAt
	next    uint64
	regions []unwind.Region
}

// startAt reads the red zone apart, since many a snapshot starts at the stack pointer.
func (c *pageCopier) startAt(sp uint64) {
	const redZone = 128
	c.next = sp - min(sp, redZone)
	c.copyUpTo(sp)
}

// copyUpTo reports whether there was anything to copy.
func (c *pageCopier) copyUpTo(end uint64) (grew bool) {
	var page [pageSize]byte
	end = min(end, math.MaxInt64)
	for c.next < end {
		addr := c.next
		c.next = min(addr|(pageSize-1)+1, end)
		n, _ := c.memory.ReadAt(page[:c.next-addr], int64(addr))
		if n <= 0 {
			continue
		}
		grew = true
		last := len(c.regions) - 1
		if last < 0 || c.regions[last].Addr+uint64(len(c.regions[last].Data)) != addr {
			c.regions = append(c.regions, unwind.Region{Addr: addr})
			last++
		}
		c.regions[last].Data = append(c.regions[last].Data, page[:n]...)
	}
	return grew
}
