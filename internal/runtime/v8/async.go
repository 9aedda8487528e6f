package v8

import (
	"bytes"
	"math"
	"slices"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/stack"
)

// An async function that goes on after an await is called by a builtin, whose context leads to it. The function has a
// promise, whose reaction has a handler, whose context leads to the function that awaits it; and so on, as in V8's own
// traces. These objects are young and soon change, so the plan copies them.

// resumers are the builtins that make an async function or generator go on.
var resumers = []string{
	"AsyncFunctionAwaitResolveClosure", "AsyncFunctionAwaitRejectClosure",
	"AsyncGeneratorAwaitResolveClosure", "AsyncGeneratorAwaitRejectClosure", "AsyncGeneratorYieldWithAwaitResolveClosure",
}

// A handler is a builtin that passes a promise's result on.
type handler struct {
	builtin string
	slot    int64           // of its context, which leads to whoever gets the result
	shown   *[]stack.Symbol // nil unless it is a frame in V8's traces
	rejects bool            // it is the reaction's other handler
	id      uint64          // as its SharedFunctionInfo has it
}

const (
	firstSlot, secondSlot = 4 * word, 5 * word // of a context

	generatorFunction, generatorOffset, generatorState, generatorNext = 24, 48, 64, 80
	requestPromise, promiseReactions, promiseFlags, capabilityPromise = 32, 24, 32, 8
	copiedOfLink                                                      = 88

	mostLinks = 1024 // three make an awaiter
)

// findHandlers reads their numbers from V8's table of builtins, once the dynamic linker has filled that in.
func (r *reader) findHandlers() bool {
	const rowSize = 3 * word
	if r.handlers != nil || r.builtinTable.Start == 0 {
		return true
	}
	nameAt := func(pointer uint64) string {
		name, _, _ := bytes.Cut(r.image.BytesAt(pointer-r.bias), []byte{0})
		return string(name)
	}
	if table := r.builtinTable.Moved(r.bias); r.Word(table.Start) < r.bias || r.Word(table.End-rowSize) <= r.bias {
		return false
	}
	shown := func(name string) *[]stack.Symbol { return &[]stack.Symbol{{Function: name}} }
	wanted := []handler{{builtin: "PromiseAnyRejectElementClosure", slot: secondSlot, shown: shown("Promise.any"), rejects: true}}
	for _, name := range append([]string{"PromiseCapabilityDefaultResolve"}, resumers...) {
		wanted = append(wanted, handler{builtin: name, slot: firstSlot})
	}
	wanted = append(wanted,
		handler{builtin: "PromiseAllResolveElementClosure", slot: secondSlot, shown: shown("Promise.all")},
		handler{builtin: "PromiseAllSettledResolveElementClosure", slot: secondSlot, shown: shown("Promise.allSettled")})
	table := r.Span(r.builtinTable.Start+r.bias, r.builtinTable.End+r.bias)
	ids := map[string]uint64{}
	for at := uint64(0); at < uint64(len(table)); at += rowSize {
		ids[nameAt(vm.WordAt(table, at))] = at / rowSize << 32
	}
	for i := range wanted {
		wanted[i].id = ids[wanted[i].builtin]
	}
	r.handlers = slices.DeleteFunc(wanted, func(h handler) bool { return h.id == 0 })
	return true
}

func keepField(b *plan.Builder, object plan.Slot, offset int64) plan.Slot {
	return b.Keep(object, offset-pointerTag)
}

func (r *reader) keepBuiltinID(b *plan.Builder, closure plan.Slot) plan.Slot {
	return keepField(b, keepField(b, closure, int64(r.shared)), r.builtinID)
}

// writeAwaiters takes the JSFunction of a frame that no JavaScript has called, and sets done if that resumes a task.
func (r *reader) writeAwaiters(b *plan.Builder, closure, done plan.Slot) {
	b.Block(func(whole *plan.Block) {
		whole.LeaveIf(plan.IsZero(closure))
		whole.LeaveIf(plan.IsSet(done))
		var resuming []uint64
		for _, h := range r.handlers {
			if slices.Contains(resumers, h.builtin) {
				resuming = append(resuming, h.id)
			}
		}
		b.Block(func(*plan.Block) { whole.LeaveUnlessAmong(r.keepBuiltinID(b, closure), resuming...) })
		b.Set(done, closure)
		link := keepField(b, keepField(b, closure, int64(r.shared)+word), firstSlot)
		left := b.Constant(mostLinks)
		b.Block(func(each *plan.Block) {
			each.LeaveIf(plan.IsZero(b.Mask(link, pointerTag)))
			b.Block(func(step *plan.Block) { r.writeLink(b, step, link) })
			b.Set(left, b.Add(left, -1))
			each.RepeatIf(plan.IsSet(left))
		})
	})
}

// writeLink copies an object, and replaces it with the next or with 0.
func (r *reader) writeLink(b *plan.Builder, step *plan.Block, link plan.Slot) {
	kind := b.Mask(b.ShiftRight(keepField(b, b.Load(link, -pointerTag), mapType-4), 32), math.MaxUint16)
	b.Copy(link, -pointerTag, copiedOfLink)
	when := func(write func(), kinds ...uint16) {
		var wanted []uint64
		for _, each := range kinds {
			wanted = append(wanted, uint64(each))
		}
		b.Block(func(other *plan.Block) {
			other.LeaveUnlessAmong(kind, wanted...)
			write()
			step.LeaveIf(plan.Always)
		})
	}
	goOn := func(offset int64) { b.Advance(link, link, offset-pointerTag) }
	when(func() {
		function := b.Load(link, generatorFunction-pointerTag)
		goOn(generatorNext)
		keepField(b, function, int64(r.shared))
	}, r.asyncFunctionType, r.asyncGeneratorType)
	when(func() { goOn(promiseReactions) }, r.promiseType)
	when(func() { goOn(requestPromise) }, r.requestType)
	when(func() { goOn(capabilityPromise) }, r.capabilityType)
	when(func() { r.writeReaction(b, link) }, r.reactionType)
	b.Set(link, plan.Zero)
}

func (r *reader) writeReaction(b *plan.Builder, link plan.Slot) {
	rejecter, fulfiller := b.Load(link, r.reactionNext+word-pointerTag), b.Load(link, r.reactionNext+2*word-pointerTag)
	b.Advance(link, link, r.reactionNext+3*word-pointerTag)
	rejecterID, fulfillerID := r.keepBuiltinID(b, rejecter), r.keepBuiltinID(b, fulfiller)
	b.Block(func(whole *plan.Block) {
		closure := b.Add(rejecter, 0)
		slot := b.Constant(0)
		b.Block(func(found *plan.Block) {
			id := rejecterID
			for i, h := range r.handlers {
				if i > 0 && r.handlers[i-1].rejects != h.rejects || i == 0 && !h.rejects {
					id = fulfillerID
					b.Set(closure, fulfiller)
				}
				b.Block(func(*plan.Block) {
					if i == 0 || r.handlers[i-1].slot != h.slot {
						b.Set(slot, b.Constant(uint64(h.slot)))
					}
					found.LeaveIf(plan.Equal(id, b.Constant(h.id)))
				})
			}
			whole.LeaveIf(plan.Always)
		})
		b.Set(link, keepField(b, b.Index(keepField(b, closure, int64(r.shared)+word), slot, 1), 0))
	})
}
