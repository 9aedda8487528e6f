package v8

import (
	"math"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const (
	counterAnchor unwind.AnchorKey = 'v'<<16 | '8'<<8 | 'a'
	countAnchor   unwind.AnchorKey = 'v'<<16 | '8'<<8 | 'n'
)

// Plan implements vm.Planner. A JSFunction is young, and soon moves. So for each frame on the chain, the
// plan copies the word of its JSFunction that leads to the lasting part. It also notes the heap's epoch,
// and copies the awaiters of the task that is running.
func (r *reader) Plan() (plan.Plan, bool) {
	final := r.findHandlers()
	if !final && r.steps != nil {
		return r.steps, false
	}
	r.steps = plan.Build(func(b *plan.Builder) {
		counter := b.Constant(0) // until a frame has led to one
		tag := b.Constant(pointerTag)
		isUntagged := func(value plan.Slot) plan.Condition { return plan.Not(plan.Equal(b.Mask(value, word-1), tag)) }

		b.Block(func(entering *plan.Block) {
			closure := b.Register(r.closureRegister)
			entering.LeaveIf(isUntagged(closure))
			b.Copy(closure, int64(r.shared)-pointerTag, word)
		})

		frame := b.Register(r.cpu.Layout().FP)
		callee := b.Constant(0) // the JSFunction of the frame before, if that had one
		resumer := b.Constant(0)
		b.Block(func(chain *plan.Block) {
			b.Copy(frame, functionSlot, word-functionSlot)
			caller := b.Load(frame, 0)
			b.Block(func(either *plan.Block) {
				b.Block(func(script *plan.Block) {
					closure := b.Load(frame, functionSlot)
					script.LeaveIf(isUntagged(closure))
					script.LeaveIf(isUntagged(b.Load(frame, contextSlot)))
					b.Copy(closure, int64(r.shared)-pointerTag, word)
					b.Set(callee, closure)
					either.LeaveIf(plan.IsSet(counter))
					r.writeEpoch(b, closure, counter)
					either.LeaveIf(plan.Always)
				})
				r.writeAwaiters(b, callee, resumer)
				b.Set(callee, plan.Zero)
			})
			chain.LeaveIf(plan.Not(plan.Below(frame, caller)))
			b.Set(frame, caller)
			chain.RepeatIf(plan.Always)
		})
	})
	return r.steps, final
}

// writeEpoch follows an object's page to its heap's counter. It sets found if that is one.
func (r *reader) writeEpoch(b *plan.Builder, object, found plan.Slot) {
	if r.collections == nil {
		return
	}
	b.Block(func(block *plan.Block) {
		heap := b.Mask(object, heapPageMask)
		for _, offset := range r.pageToHeap {
			b.Advance(heap, heap, offset)
		}
		collector := b.Load(heap, r.collections.collector)
		block.LeaveIf(plan.IsZero(collector))
		block.LeaveIf(plan.Not(plan.Equal(b.Load(collector, int64(r.collectorHeap)), heap)))
		counter := b.Add(collector, r.collections.counter)
		b.Anchor(counterAnchor, counter)
		b.Anchor(countAnchor, b.Mask(b.Load(counter, 0), math.MaxUint32))
		b.Set(found, counter)
	})
}

// epochOf takes a snapshot, or nil.
func epochOf(snapshot *unwind.Snapshot) (epoch, bool) {
	if snapshot == nil {
		return epoch{}, false
	}
	counter, _ := snapshot.Anchor(counterAnchor)
	count, ok := snapshot.Anchor(countAnchor)
	return epoch{counter, uint32(count)}, ok
}

// sharedOf returns the SharedFunctionInfo that a JSFunction had at the sample, if that is known.
func (r *reader) sharedOf(frame *unwind.Cursor, closure uint64) (uint64, bool) {
	if r.standsStill {
		return r.field(closure, r.shared), true
	}
	if !isPointer(closure) {
		return 0, false
	}
	return frame.Word(closure - pointerTag + r.shared)
}
