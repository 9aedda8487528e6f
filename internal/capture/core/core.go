// Package core reads the ELF core files that Linux, gcore and QEMU write.
package core

import (
	"cmp"
	stdelf "debug/elf"
	"errors"
	"io"
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const maxSegments = 1 << 20

// A Core is a parsed core file. It refers to the file's bytes and copies none.
type Core struct {
	Machine  *machine.Machine
	PID, UID int
	Name     string
	Signal   string            // what ended the process, if anything did
	Threads  []capture.Stopped // the one that crashed first; with registers and all of the memory
	// Segments and Files are in address order. Files is empty if the core does not list them.
	Segments []Segment
	Files    []capture.Mapping
	// From the auxiliary vector: the program's entry point, the address of its path, and the vdso.
	Entry, ProgramPath, VDSO uint64
	// Missing is how many bytes have been cut off the end of the file.
	Missing uint64
}

// A Segment is one mapping of the process.
type Segment struct {
	Start, End           uint64
	Executable, Writable bool
	Guard                bool   // it could not be accessed at all
	Dumped               uint64 // how many of its first bytes were meant to be in the file
	Data                 []byte // those that are
}

// Parse reads a core file. Its error is elf.ErrNotELF for a file that is no ELF file at all.
func Parse(data []byte) (*Core, error) {
	file, err := elf.Parse("it", data)
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err)
	}
	if file.Type != stdelf.ET_CORE {
		return nil, failure.New(failure.ErrFormat, "it is a program or a library, not a core file; name a program with --elf")
	}
	if len(file.Segments) > maxSegments {
		return nil, errors.New("it has over a million segments")
	}
	c := &Core{}
	c.Machine, err = machine.Find(file.Machine, file.WordSize)
	if err != nil {
		return nil, err
	}
	c.readSegments(file)
	if err := c.readNotes(file); err != nil {
		return nil, err
	}
	switch {
	case len(c.Threads) > 0:
		c.giveMemory()
		return c, nil
	case c.Missing > 0 || len(file.Segments) == 0:
		return nil, errors.New("it is cut short before the registers of its first thread; check the disk space and 'ulimit -c' where it was written")
	default:
		return nil, errors.New("it holds no Linux thread's registers")
	}
}

func (c *Core) readSegments(file *elf.File) {
	size := uint64(len(file.Data))
	for i := range file.Segments {
		s := &file.Segments[i]
		if end := s.Offset + s.FileSize; s.FileSize > 0 && end > size {
			c.Missing = max(c.Missing, end-size)
		}
		if s.Type == stdelf.PT_LOAD && s.Addr+s.MemSize > s.Addr {
			data := file.SegmentData(s)
			c.Segments = append(c.Segments, Segment{
				Start: s.Addr, End: s.Addr + s.MemSize, Executable: s.Flags&stdelf.PF_X != 0, Writable: s.Flags&stdelf.PF_W != 0,
				Guard: s.Flags == 0, Dumped: min(s.FileSize, s.MemSize), Data: data[:min(uint64(len(data)), s.MemSize)],
			})
		}
	}
	c.Segments = disjoint(c.Segments, func(s Segment) (uint64, uint64) { return s.Start, s.End })
}

// disjoint sorts spans, and drops any that overlaps an earlier one.
func disjoint[T any](spans []T, bounds func(T) (start, end uint64)) []T {
	slices.SortStableFunc(spans, func(a, b T) int {
		startA, _ := bounds(a)
		startB, _ := bounds(b)
		return cmp.Compare(startA, startB)
	})
	var reached uint64
	return slices.DeleteFunc(spans, func(span T) bool {
		start, end := bounds(span)
		if start < reached || end <= start {
			return true
		}
		reached = end
		return false
	})
}

// giveMemory lets each thread's walk read all that was dumped, since it may have used any stack.
func (c *Core) giveMemory() {
	var regions []unwind.Region
	for _, s := range c.Segments {
		if len(s.Data) > 0 {
			regions = append(regions, unwind.Region{Addr: s.Start, Data: s.Data})
		}
	}
	for i := range c.Threads {
		snapshot := &c.Threads[i].Snapshot
		sp, _ := snapshot.Regs.Get(c.Machine.CPU.Layout().SP)
		// After an overflow the stack pointer is in a guard, whose end is not the stack's.
		if s := c.SegmentAt(sp); s != nil && s.Dumped > 0 && s.Writable {
			snapshot.StackTop = s.End
		}
		snapshot.Regions = regions
	}
}

// SegmentAt returns the segment that holds addr, or nil.
func (c *Core) SegmentAt(addr uint64) *Segment {
	if rest := c.SegmentsFrom(addr); len(rest) > 0 && rest[0].Start <= addr {
		return &rest[0]
	}
	return nil
}

// SegmentsFrom returns the segments that end after addr.
func (c *Core) SegmentsFrom(addr uint64) []Segment {
	return c.Segments[sort.Search(len(c.Segments), func(i int) bool { return c.Segments[i].End > addr }):]
}

// BytesAt returns what the file holds from addr to the end of its segment.
func (c *Core) BytesAt(addr uint64) []byte {
	if s := c.SegmentAt(addr); s != nil && addr-s.Start < uint64(len(s.Data)) {
		return s.Data[addr-s.Start:]
	}
	return nil
}

// Memory reads the process at its addresses.
type Memory struct {
	Core *Core
	// Mapped returns the bytes of the file that is mapped at addr, from there on. It is asked for
	// what the core left out as unchanged, never for what was cut off. It may be nil.
	Mapped func(addr uint64) []byte
}

// ReadAt implements io.ReaderAt.
func (m *Memory) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		addr := uint64(offset) + uint64(n)
		data := m.Core.BytesAt(addr)
		if s := m.Core.SegmentAt(addr); m.Mapped != nil && (s == nil || addr-s.Start >= s.Dumped) {
			const pageSize = 4096 // the next page may be in the core again
			data = m.Mapped(addr)
			data = data[:min(uint64(len(data)), pageSize-addr%pageSize)]
		}
		if len(data) == 0 {
			return n, io.ErrUnexpectedEOF
		}
		n += copy(p[n:], data)
	}
	return n, nil
}
