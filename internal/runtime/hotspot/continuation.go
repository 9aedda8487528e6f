package hotspot

import (
	"bytes"
	"debug/elf"
	"math"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A virtual thread that waits has its frames in chunks on the heap. When it runs again, only the innermost are
// thawed, and return to a barrier. The others are copied at the sample, since the next thaw takes them.

const (
	entryAnchor  unwind.AnchorKey = 'j'<<16 | 'c'<<8 | 'e' // the ContinuationEntry on the thread's stack
	threadAnchor unwind.AnchorKey = 'j'<<16 | 'c'<<8 | 't' // its JavaThread

	copiedOfObject = 128 // holds all the fields of a continuation or a chunk
	inVM           = 6   // a thread's state
)

// continuations has what differs from one JVM to the next.
type continuations struct {
	*objects
	barrier, entryReturn               uint64
	entryInThread, continuationInEntry int64
	// threadInStorage is where a thread's own storage points to its JavaThread, if isInStorage.
	threadInStorage                   uint64
	isInStorage                       bool
	tail, mounted                     uint64 // in a Continuation
	parent, top, bottom, firstInChunk uint64 // in a StackChunk
	chunkClass                        uint64 // 0 until one has been seen
}

// findContinuations returns nil until the JVM has set them up, and for good if it has none.
func (r *reader) findContinuations() *continuations {
	if r.continuations != nil || r.layout == nil || !r.mayHaveContinuations() {
		return r.continuations
	}
	offset := func(symbol string) uint64 { return r.mem.Word(r.statics[symbol]) & math.MaxUint32 }
	c := &continuations{
		barrier: r.mem.Word(r.statics[barrierSymbol]), entryReturn: r.mem.Word(r.statics[entryReturnSymbol]),
		tail: offset(tailSymbol), mounted: offset(mountedSymbol), firstInChunk: offset(chunkStackSymbol),
		parent: offset(chunkParentSymbol), top: offset(chunkTopSymbol), bottom: offset(chunkBottomSymbol),
	}
	if c.entryReturn == 0 { // no virtual thread has run yet
		return nil
	}
	c.objects = r.heapObjects()
	c.entryInThread = r.firstFieldOfThread(c.barrier)
	c.continuationInEntry = r.findContinuationInEntry(c.entryReturn)
	farthest := max(c.tail, c.mounted, c.parent, c.top, c.bottom)
	if c.objects == nil || c.entryInThread == 0 || c.continuationInEntry == 0 || c.firstInChunk == 0 || farthest > copiedOfObject-wordSize {
		r.lacksContinuations = true
		return nil
	}
	c.threadInStorage, c.isInStorage = r.findThreadInStorage()
	r.continuations = c
	return c
}

func (r *reader) mayHaveContinuations() bool {
	return !r.lacksContinuations && r.statics[barrierSymbol] != 0 && r.target.CPU.Machine() == elf.EM_X86_64
}

// firstFieldOfThread returns the offset of the first that some code loads.
func (r *reader) firstFieldOfThread(addr uint64) int64 {
	var inst arch.Inst
	for code := r.mem.Peek(addr, 64); len(code) > 0; code = code[min(inst.Len, len(code)):] {
		r.target.CPU.Decode(code, 0, &inst)
		for _, e := range inst.Effects() {
			if e.Op == arch.Load && e.Src == r.frames.thread {
				return int64(e.Imm)
			}
		}
	}
	return 0
}

// findContinuationInEntry goes by the code that fills one in, since builds differ. It returns 0 if it cannot.
func (r *reader) findContinuationInEntry(entryReturn uint64) int64 {
	const reach, store = 256, "\x48\x89\x74\x24" // mov %rsi, N(%rsp)
	code := r.mem.Peek(entryReturn-reach, reach)
	at := bytes.LastIndex(code, []byte(store))
	if at < 0 || at+len(store) == len(code) {
		return 0
	}
	return int64(code[at+len(store)])
}

// findThreadInStorage looks where glibc keeps the values of pthread keys. A pthread_t is the thread pointer.
func (r *reader) findThreadInStorage() (offset uint64, ok bool) {
	l := &r.layout.thread
	list := r.mem.get(0, l.all)
	thread := r.mem.Word(r.mem.get(list, l.elements))
	return r.mem.FindInThreadRecord(r.mem.get(r.mem.get(thread, l.osThread), l.pthread), thread)
}

// Plan implements vm.Planner.
func (r *reader) Plan() (steps plan.Plan, final bool) {
	if r.layout == nil && r.mayHaveContinuations() && r.mem.Word(r.statics[entryReturnSymbol]) != 0 { // it was running before we came
		r.start(clock.Now())
	}
	if c := r.continuations; c != nil {
		return plan.Build(c.copyFrozen), true
	}
	return nil, !r.mayHaveContinuations() || r.refused
}

func (c *continuations) copyFrozen(b *plan.Builder) {
	l := &c.layout.thread
	b.Block(func(whole *plan.Block) {
		thread := b.Register(c.frames.thread)
		if c.isInStorage {
			b.Advance(thread, b.ThreadPointer(), int64(c.threadInStorage))
		}
		depth := b.Subtract(b.Load(thread, int64(l.stackBase.offset)), b.Register(c.frames.sp))
		whole.LeaveIf(plan.Not(plan.Below(depth, b.Load(thread, int64(l.stackSize.offset)))))
		entry := b.Load(thread, c.entryInThread)
		whole.LeaveIf(plan.IsZero(entry))
		b.Anchor(entryAnchor, entry)
		b.Anchor(threadAnchor, thread)
		for _, f := range []field{l.state, l.pendingMonitor, l.waitingMonitor} {
			b.Copy(thread, int64(f.offset), wordSize)
		}
		continuation := b.Load(entry, c.continuationInEntry)
		b.Copy(continuation, 0, copiedOfObject)
		chunk := b.Load(continuation, int64(c.tail))
		b.Block(func(each *plan.Block) {
			c.writeDecoding(b, each, chunk)
			b.Copy(chunk, 0, copiedOfObject)
			slot := func(offset uint64) plan.Slot {
				return b.Index(chunk, b.Mask(b.Load(chunk, int64(offset)), math.MaxUint32), wordSize)
			}
			from, end := b.Add(slot(c.top), int64(c.firstInChunk)-2*wordSize), b.Add(slot(c.bottom), int64(c.firstInChunk))
			b.Advance(chunk, chunk, int64(c.parent))
			b.Block(func(piece *plan.Block) {
				piece.LeaveIf(plan.Not(plan.Below(from, end)))
				b.CopyUpTo(from, 0, b.Subtract(end, from), plan.MaxCopy)
				b.Set(from, b.Add(from, plan.MaxCopy))
				piece.RepeatIf(plan.Always)
			})
			each.RepeatIf(plan.Always)
		})
	})
}

// writeDecoding turns a field's pointer into an address, or leaves the block if it is null.
func (c *continuations) writeDecoding(b *plan.Builder, block *plan.Block, pointer plan.Slot) {
	if c.hasNarrowPointers {
		b.Set(pointer, b.Mask(pointer, math.MaxUint32))
	} else if c.colors != nil {
		c.colors.writeFollowing(b, pointer)
	}
	block.LeaveIf(plan.IsZero(pointer))
	if c.hasNarrowPointers {
		b.Set(pointer, b.Index(b.Constant(c.pointerBase), pointer, 1<<c.pointerShift))
	}
}

// decode does what writeDecoding has done.
func (c *continuations) decode(field []byte, copied *unwind.Cursor) uint64 {
	pointer := vm.WordAt(field, 0)
	switch {
	case c.colors != nil:
		return c.colors.follow(pointer, func(addr uint64) uint64 {
			word, _ := copied.Word(addr)
			return word
		})
	case !c.hasNarrowPointers:
		return pointer
	}
	return c.widen(uint32(pointer))
}

// barrierRule is that of the frame whose return address is the barrier's.
func (c *continuations) barrierRule() *unwind.Rule {
	return &unwind.Rule{Kind: stack.KindTrampoline, Via: stack.ViaRuntime, Stepper: c, Host: c, SwitchesStack: true}
}

// Step implements unwind.Stepper. The frame that has entered the continuation starts with its entry.
func (c *continuations) Step(frame *unwind.Cursor, caller *unwind.Registers) stack.End {
	entry, wasCopied := frame.Anchor(entryAnchor)
	if !wasCopied {
		return stack.EndMemoryMissing
	}
	caller.PC = stack.ReturnAddress(c.entryReturn)
	caller.Set(c.frames.sp, entry)
	return 0
}

// AppendFrames implements unwind.Host.
func (c *continuations) AppendFrames(frames []stack.Location, copied *unwind.Cursor, site *unwind.Site) ([]stack.Location, stack.End) {
	// The plan has not copied those of an outer continuation. While frames are being frozen, they are in both places.
	if site.Inner > 0 {
		return frames, stack.EndMemoryMissing
	} else if *c.isYielding.In(copied) || c.mayBePreempted(copied) {
		return frames, stack.EndNoRule
	}
	continuation, _ := copied.Word(site.CallerSP + uint64(c.continuationInEntry))
	fields, ok := copied.Bytes(continuation, copiedOfObject)
	if !ok || fields[c.mounted] == 0 {
		return frames, stack.EndMemoryMissing
	}
	before := len(frames)
	heap := heapView{copied.Bytes, func(field []byte) uint64 { return c.decode(field, copied) }}
	frames, end := c.appendFrozen(frames, heap, continuation)
	if end == 0 && len(frames) == before { // there is a barrier only where some are left
		end = stack.EndNoRule
	}
	return frames, end
}

// mayBePreempted holds while the JVM may be freezing a thread that has to wait for a monitor.
func (c *continuations) mayBePreempted(copied *unwind.Cursor) bool {
	thread, _ := copied.Anchor(threadAnchor)
	l := &c.layout.thread
	state, _ := copied.Word(thread + l.state.offset)
	pending, _ := copied.Word(thread + l.pendingMonitor.offset)
	waiting, _ := copied.Word(thread + l.waitingMonitor.offset)
	return c.version.preempts && uint32(state) == inVM && pending|waiting != 0
}
