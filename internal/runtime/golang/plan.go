package golang

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const (
	gM                          = 48
	gCopied                     = 104 // up to its saved link register
	mCopied                     = 200 // up to curg
	curgSince125, curgBefore125 = 184, 192
)

// threadLayout is what a plan needs to know of a program.
type threadLayout struct {
	conventions
	framePointer, stackPointer unwind.Reg
	// gOffset is where a thread keeps its g, from its thread pointer. It is 0 if only a register has it.
	gOffset int64
	// curgOffsets are tried in turn.
	curgOffsets []int64
	// These are 0 if they are not known.
	gsignalOffset, vdsoSPOffset int64
	labels                      labelLayout
}

// Probe implements vm.Prober. A thread is recognized by records that point to each other. Its g is found
// only if nothing else in the executable uses thread-local storage.
func (Runtime) Probe(cpu arch.CPU) plan.Plan {
	dialect := dialectOf(cpu.Machine(), nil)
	if dialect == nil {
		return nil
	}
	layout := layoutFor(dialect, cpu.Layout())
	layout.gOffset = layout.usualGOffset
	layout.curgOffsets = []int64{curgBefore125, curgSince125}
	return plan.Build(layout.write)
}

func layoutFor(d dialect, cpu *unwind.CPU) threadLayout {
	return threadLayout{conventions: d.conventions(), framePointer: cpu.FP, stackPointer: cpu.SP}
}

// Plan implements vm.Planner.
func (r *instance) Plan() (plan.Plan, bool) {
	final := r.findGOffset()
	final = r.findLabels() && final
	layout := layoutFor(r.program.dialect, r.program.cpu)
	layout.gOffset = r.gOffset
	layout.curgOffsets = []int64{int64(r.program.curgOffset())}
	layout.labels = r.labels
	if r.prepared {
		layout.gsignalOffset = int64(r.m.gsignal)
		layout.vdsoSPOffset = int64(r.m.vdsoSP)
	}
	return plan.Build(layout.write), final
}

// write declares a thread's stacks, and copies the records that a walk reads to cross between them.
func (l threadLayout) write(b *plan.Builder) {
	b.Block(func(thread *plan.Block) {
		storage := b.ThreadPointer()
		m := b.Load(l.runningG(b, storage), gM)
		thread.LeaveIf(plan.IsZero(m))
		// Following another program's data is likely to fault, which is slow.
		thread.LeaveIf(plan.IsSet(b.Mask(m, 7)))
		g0 := b.Load(m, mG0)
		thread.LeaveIf(plan.Not(plan.Equal(b.Load(g0, gM), m)))
		b.Anchor(mAnchor, m)

		curg := l.findGoroutine(b, m)
		l.labels.write(b, curg)
		// Only C can have called a goroutine from another stack, so most samples need nothing else.
		b.Block(func(alone *plan.Block) {
			leaveIfMadeByC(b, alone, m, storage)
			low, high := b.Load(curg, 0), b.Load(curg, gStackHigh)
			sp := b.Register(l.stackPointer)
			alone.LeaveIf(plan.Below(sp, low))
			alone.LeaveIf(plan.Not(plan.Below(sp, high)))
			b.Stack(low, high, plan.Zero)
			thread.LeaveIf(plan.Always)
		})
		b.Copy(m, 0, mCopied)
		l.writeGoroutine(b, m, curg)
		l.writeSystemStack(b, m, g0, storage)
		if l.gsignalOffset != 0 {
			handler := b.Load(m, l.gsignalOffset)
			b.Stack(b.Load(handler, 0), b.Load(handler, gStackHigh), plan.Zero)
		}
	})
}

func (l threadLayout) runningG(b *plan.Builder, storage plan.Slot) plan.Slot {
	if l.g == 0 {
		return b.Load(storage, l.gOffset)
	}
	g := b.Register(l.g)
	if l.gOffset != 0 {
		b.If(plan.Not(plan.IsZero(storage)), func() { b.Advance(g, storage, l.gOffset) })
	}
	return g
}

// findGoroutine gives m.curg, or 0.
func (l threadLayout) findGoroutine(b *plan.Builder, m plan.Slot) plan.Slot {
	curg := b.Constant(0)
	b.Block(func(search *plan.Block) {
		for _, offset := range l.curgOffsets {
			b.Advance(curg, m, offset)
			search.LeaveIf(plan.Equal(b.Load(curg, gM), m))
		}
		b.Set(curg, plan.Zero)
	})
	return curg
}

// leaveIfMadeByC goes by the thread's storage: if the runtime has made the thread, that is inside the m,
// or there is none.
func leaveIfMadeByC(b *plan.Builder, block *plan.Block, m, storage plan.Slot) {
	b.Block(func(stored *plan.Block) {
		stored.LeaveIf(plan.IsZero(storage))
		block.LeaveIf(plan.Not(plan.Below(b.Subtract(storage, m), b.Constant(mCopied))))
	})
}

func (l threadLayout) writeGoroutine(b *plan.Builder, m, curg plan.Slot) {
	b.Block(func(goroutine *plan.Block) {
		goroutine.LeaveIf(plan.IsZero(curg))
		b.Copy(curg, 0, gCopied)
		low, high, leftAt := b.Load(curg, 0), b.Load(curg, gStackHigh), b.Load(curg, gSchedSP)
		size := b.Subtract(high, low)
		isOnStack := func(addr plan.Slot) plan.Condition { return plan.Below(b.Subtract(addr, low), size) }
		b.If(plan.Not(isOnStack(leftAt)), func() { b.Set(leftAt, high) })
		lowerTo := func(addr plan.Slot) {
			b.Block(func(lower *plan.Block) {
				lower.LeaveIf(plan.Not(isOnStack(addr)))
				lower.LeaveIf(plan.Not(plan.Below(addr, leftAt)))
				b.Set(leftAt, addr)
			})
		}
		// A call to the vdso saves no stack pointer in the g.
		if l.vdsoSPOffset != 0 {
			lowerTo(b.Load(m, l.vdsoSPOffset))
		} else {
			lowerTo(l.frameBehindVDSO(b))
		}
		b.If(plan.Equal(leftAt, high), func() { b.Set(leftAt, plan.Zero) })
		b.Stack(low, high, leftAt)
	})
}

// frameBehindVDSO follows the vdso's short chain of frame pointers, which leads back to the goroutine.
func (l threadLayout) frameBehindVDSO(b *plan.Builder) plan.Slot {
	const links, reach = 3, 512
	frame := b.Register(l.framePointer)
	b.Block(func(chain *plan.Block) {
		sp, limit := b.Register(l.stackPointer), b.Constant(reach)
		for range links {
			chain.LeaveIf(plan.Not(plan.Below(b.Subtract(frame, sp), limit)))
			b.Advance(frame, frame, 0)
		}
	})
	return frame
}

func (l threadLayout) writeSystemStack(b *plan.Builder, m, g0, storage plan.Slot) {
	b.Block(func(system *plan.Block) {
		b.Copy(g0, 0, gCopied)
		b.Block(func(own *plan.Block) {
			leaveIfMadeByC(b, own, m, storage)
			b.Stack(b.Load(g0, 0), b.Load(g0, gStackHigh), plan.Zero)
			system.LeaveIf(plan.Always)
		})
		// It only estimates the bounds of one that a C library has made. From there C may have called Go.
		b.Stack(plan.Zero, plan.Zero, b.Load(g0, gSchedSP))
	})
}
