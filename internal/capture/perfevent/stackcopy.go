//go:build linux

package perfevent

import (
	"cmp"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// MaxStackCopy is the most stack that a perf record can hold.
const MaxStackCopy = 65528

// StackCopier is the Sampler that needs no privilege: the kernel copies the registers and a fixed
// amount of stack into each record.
type StackCopier struct {
	rings       *ringSet
	wanted      int // bytes in a ring
	stackSize   int
	seesKernel  bool
	kernelLimit int
	hasPeriod   bool

	marked  []markedSample
	heads   map[*ring]uint64
	lost    uint64
	sample  capture.Sample
	regions [2]unwind.Region
}

type markedSample struct {
	ring           *ring
	position, time uint64
}

// NewStackCopier returns a sampler that copies up to stackSize bytes, and kernel frames if asked. Its
// session maps its rings.
func NewStackCopier(stackSize int, kernel bool) *StackCopier {
	// Every record takes its full size: a ring of 8 MiB lasts a busy CPU for 128 ms at 999 Hz.
	size := 8 << 20
	for size*runtime.NumCPU() > 32<<20 && size > 2<<20 {
		size /= 2
	}
	return &StackCopier{
		rings: newRingSet(size, wakeAtAnEighth), wanted: size, stackSize: min(stackSize&^7, MaxStackCopy),
		heads: map[*ring]uint64{}, seesKernel: kernel, kernelLimit: KernelDepthLimit(),
	}
}

func (c *StackCopier) ownRings() *ringSet { return c.rings }

// StackSize returns how much of a stack is copied. A ring must have room for a few samples, so with
// very little locked memory that is less than was asked for.
func (c *StackCopier) StackSize() int { return min(c.stackSize, c.rings.size/4) }

// RingSize returns the bytes of each CPU's ring, and whether the limit on locked memory has cut them.
func (c *StackCopier) RingSize() (size int, isCut bool) { return c.rings.size, c.rings.size < c.wanted }

// Configure implements Sampler.
func (c *StackCopier) Configure(attr *unix.PerfEventAttr) {
	attr.Sample_type |= unix.PERF_SAMPLE_CALLCHAIN | unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER
	attr.Sample_regs_user, attr.Sample_stack_user = registerMask, uint32(c.StackSize())
	attr.Bits |= unix.PerfBitExcludeCallchainUser
	c.hasPeriod = attr.Sample_type&unix.PERF_SAMPLE_PERIOD != 0
	if !c.seesKernel {
		attr.Bits |= unix.PerfBitExcludeKernel | unix.PerfBitExcludeCallchainKernel
	}
}

// Attach implements Sampler.
func (c *StackCopier) Attach(fd, cpu int) error { return c.rings.connect(fd, cpu) }

// Descriptors implements Sampler.
func (*StackCopier) Descriptors() []int { return nil }

// IsDue implements Sampler.
func (c *StackCopier) IsDue() bool { return c.rings.isDue() }

// Lost implements Sampler.
func (c *StackCopier) Lost() uint64 {
	// What was dropped after the last record of a ring is known only from its events, as they close.
	var dropped uint64
	for _, r := range c.rings.byCPU {
		dropped += r.retiredDrops
	}
	return max(c.lost, dropped)
}

// Close implements Sampler.
func (*StackCopier) Close() error { return nil }

// Mark implements Sampler.
func (c *StackCopier) Mark() {
	c.marked = c.marked[:0]
	for _, r := range c.rings.byCPU {
		position, head := r.tail(), r.head()
		for c.heads[r] = head; position < head; position += r.header(position).size {
			// A sample's time and a count of lost ones are both the second word of the record.
			switch second := r.word(position + headerSize + 8); r.header(position).kind {
			case unix.PERF_RECORD_SAMPLE:
				c.marked = append(c.marked, markedSample{r, position, second})
			case unix.PERF_RECORD_LOST:
				c.lost += second
			}
		}
	}
	slices.SortStableFunc(c.marked, func(a, b markedSample) int { return cmp.Compare(a.time, b.time) })
}

// Drain implements Sampler.
func (c *StackCopier) Drain(handle func(*capture.Sample)) {
	for _, m := range c.marked {
		c.decode(m.ring, m.position+headerSize)
		handle(&c.sample)
		m.ring.release(m.position + m.ring.header(m.position).size)
	}
	for r, head := range c.heads {
		r.release(head)
	}
}

func (c *StackCopier) decode(r *ring, position uint64) {
	next := func() uint64 {
		position += 8
		return r.word(position - 8)
	}
	s, ids := &c.sample, next()
	*s = capture.Sample{Thread: capture.Thread{PID: int(uint32(ids)), TID: int(ids >> 32)}, Kernel: s.Kernel[:0]}
	s.Snapshot.Time = next()
	if c.hasPeriod {
		s.Value = int64(next())
	}
	for range next() {
		// The largest values are not addresses, but mark where kernel and user frames begin.
		if addr := next(); addr != 0 && addr < 1<<64+unix.PERF_CONTEXT_MAX {
			s.Kernel = append(s.Kernel, addr)
		}
	}
	s.KernelCut = len(s.Kernel) >= c.kernelLimit && len(s.Kernel) > 0
	switch next() {
	case unix.PERF_SAMPLE_REGS_ABI_NONE:
		s.User = capture.UserGone
		return
	case unix.PERF_SAMPLE_REGS_ABI_32:
		s.User = narrowCode
	}
	regs := &s.Snapshot.Regs
	registerOrder.Read(registerMask, next, regs)
	if size := next(); size > 0 {
		// The bytes are used in place. The ring's end falls between two words of an aligned stack.
		if first, second := r.bytes(position, min(r.word(position+size), size)); len(first) > 0 {
			sp, _ := regs.Get(stackPointer)
			c.regions = [2]unwind.Region{{Addr: sp, Data: first}, {Addr: sp + uint64(len(first)), Data: second}}
			s.Snapshot.Regions = c.regions[:]
		}
	}
}
