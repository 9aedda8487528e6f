package php

import (
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A walk is what its sites share.
type walk struct {
	hasStarted, hasPlan bool
	placed              int // frames of the chain
}

func (i *interpreter) walkOf(native *unwind.Cursor) *walk {
	w := i.walk.In(native)
	if w.hasStarted {
		return w
	}
	w.hasStarted = true
	var innermost uint64
	innermost, w.hasPlan = native.Anchor(frameAnchor)
	// The walker starts again when it is first asked for a register that it has not followed.
	if i.chain.walk != i.target.Walks {
		i.forgetIfLarge()
		r := i.newReader(native)
		r.readChain(&i.chain, innermost)
	}
	return w
}

// AppendFrames implements unwind.Host for the loop.
func (i *interpreter) AppendFrames(frames []stack.Location, native *unwind.Cursor, site *unwind.Site) ([]stack.Location, stack.End) {
	w := i.walkOf(native)
	if !w.hasPlan {
		return append(frames, i.Locate(vm.UnknownFunction, 0, stack.KindInterpreted)), 0
	}
	site.IsReplaced = true
	if site.Inner == 0 {
		i.nameExpression(frames)
	}
	chain := i.chain.frames
	isInJIT := i.jit.ranLast(frames)
	running, _ := native.Reg(frameRegister)
	own := i.chain.find(w.placed, running)
	if own >= 0 {
		w.placed = i.firstStarted(w.placed, own)
	} else {
		if hasGroup, end := i.isBetweenFrames(w, site, running); !hasGroup {
			return frames, end
		}
		own = w.placed
	}
	if w.placed == 0 && chain[0].addr == running {
		i.findRunningOp(&chain[0], native, isInJIT)
	}

	end := len(chain)
	if last := slices.IndexFunc(chain[own:], func(f frame) bool { return f.endsGroup() }); last >= 0 {
		end = own + last + 1
	}
	for ; w.placed < end; w.placed++ {
		frames = i.appendFrame(frames, native, w.placed, isInJIT && chain[w.placed].addr == running)
	}
	if !chain[end-1].endsGroup() {
		return frames, i.whyCut()
	}
	if site.Outer == 0 {
		return i.appendRest(frames, native, w, site)
	}
	return frames, 0
}

// firstStarted passes over an innermost frame that is linked, but that nothing runs yet or any longer.
func (i *interpreter) firstStarted(placed, own int) int {
	chain := i.chain.frames
	switch {
	case placed == 0 && chain[0].isInternal && chain[0].isCalledFromC && i.wasSampledIn(i.caller):
		return 1
	case placed > 0 || chain[0].isInternal:
		return placed
	}
	// A generator is linked while it still points to its last resumer, so only the op vouches for a callee.
	code := chain[own].op.code
	if own > 0 && chain[own-1].isInternal && (code == opCall || code == opCallInternal || code == opCallByName) {
		return own - 1
	}
	return own
}

// isBetweenFrames takes a call of the loop whose frame is not in the chain, as it is about to be linked or is being
// freed. It reports whether the next group is still that call's, which it is not once its first frame has returned.
func (i *interpreter) isBetweenFrames(w *walk, site *unwind.Site, running uint64) (hasGroup bool, end stack.End) {
	if i.chain.find(0, running) >= 0 { // an inner call has taken its frames
		return false, stack.EndNoRule
	}
	groups, isInFiber := i.chain.groupsOnStack(w.placed)
	isCounted := site.ReachesRoot != isInFiber && i.chain.cut == 0
	isResuming := w.placed == 0 && i.wasSampledIn(i.resumer)
	switch {
	case !isCounted || isResuming:
		return false, i.whyCut()
	case groups == site.Outer+1:
		return true, 0
	case groups == site.Outer:
		return false, 0
	}
	return false, stack.EndNoRule
}

func (i *interpreter) whyCut() stack.End {
	if i.chain.cut != 0 {
		return i.chain.cut
	}
	return stack.EndNoRule
}

func (i *interpreter) findRunningOp(innermost *frame, native *unwind.Cursor, isInJIT bool) {
	if isInJIT {
		innermost.op = op{}
		return
	}
	if running, _ := native.Reg(opRegister); innermost.holds(running) {
		// The plan has copied it unless a callee has put the register to another use.
		r := reader{interpreter: i, copied: native, mayReadLate: i.target.StandsStill}
		innermost.op = r.opOf(&innermost.function, running)
	}
}

// appendRest takes what is left after the outermost call of the loop.
func (i *interpreter) appendRest(frames []stack.Location, native *unwind.Cursor, w *walk, site *unwind.Site) ([]stack.Location, stack.End) {
	groups, isInFiber := i.chain.groupsOnStack(w.placed)
	if groups == 0 && isInFiber {
		// Its resumer's native frames are on another stack, so there are gaps among these.
		first := len(frames)
		for ; w.placed < len(i.chain.frames); w.placed++ {
			frames = i.appendFrame(frames, native, w.placed, false)
		}
		if first < len(frames) {
			frames[first].Via = stack.ViaGuess
		}
	}
	if isInFiber || i.chain.cut != 0 || site.ReachesRoot && groups > 0 {
		return frames, i.whyCut()
	}
	return frames, 0
}

func (i *interpreter) appendFrame(frames []stack.Location, native *unwind.Cursor, at int, isInJIT bool) []stack.Location {
	f := &i.chain.frames[at]
	if callee, ok := i.framelessCallee(f.op, native); ok {
		frames = append(frames, i.locate(callee, 0, stack.KindVMNative))
	}
	kind := stack.KindInterpreted
	switch {
	case f.role == passesOn || f.role == nameless:
		return frames
	case f.isInternal:
		kind = stack.KindVMNative
	case isInJIT:
		kind = stack.KindJIT
	}
	if f.role == script {
		f.name = i.chain.scriptName(at)
	}
	return append(frames, i.locate(&f.function, f.op.line, kind))
}

func (i *interpreter) locate(f *function, line int, kind stack.Kind) stack.Location {
	if f.role == unreadable || len(f.name) == 0 {
		return i.Locate(vm.UnknownFunction, 0, kind)
	}
	return i.Locate(i.idOf(f), line, kind)
}

// scriptName is nil if it is not known how the frame's code was included.
func (c *chain) scriptName(at int) []byte {
	if at+1 < len(c.frames) && c.frames[at+1].op.code == opInclude {
		return []byte(inclusions[c.frames[at+1].op.detail])
	}
	if c.frames[at].isCalledFromC {
		return []byte("{main}")
	}
	return nil
}

// An internalCall is the unwind.Host of a call from C to an internal function.
type internalCall struct{ *interpreter }

func (c *internalCall) AppendFrames(frames []stack.Location, native *unwind.Cursor, _ *unwind.Site) ([]stack.Location, stack.End) {
	w := c.walkOf(native)
	if rest := c.chain.frames[w.placed:]; len(rest) > 0 && rest[0].isInternal && rest[0].isCalledFromC {
		frames = c.appendFrame(frames, native, w.placed, false)
		w.placed++
	}
	return frames, 0
}

func (i *interpreter) wasSampledIn(function []vm.Span) bool {
	return vm.AnyHolds(function, i.target.Sampled.Regs.PC.Addr()-i.bias)
}

// A collector is the unwind.Host of the collector of cycles.
type collector struct{ *interpreter }

func (c *collector) AppendFrames(frames []stack.Location, _ *unwind.Cursor, site *unwind.Site) ([]stack.Location, stack.End) {
	site.IsReplaced = true
	return append(frames, c.Mark(marks.Collector, stack.KindVMNative)), 0
}

// nameExpression names the innermost frames if they are code that PCRE has generated, which announces none. That code calls
// nothing, and its caller is the library, or PHP's own file where that holds the library or it has left by a tail call.
func (i *interpreter) nameExpression(frames []stack.Location) {
	count := slices.IndexFunc(frames, func(l stack.Location) bool {
		return l.Module == nil || l.Module.Path != marks.AnnouncedCode && l.Module.Path != marks.AnonymousCode
	})
	if count <= 0 || frames[count].Via == stack.ViaGuess {
		return
	}
	if caller := frames[count].Module; caller != i.module && (caller == nil || !strings.Contains(caller.Path, "/libpcre2-")) {
		return
	}
	for at := range count {
		via := frames[at].Via
		frames[at] = i.Mark("(regular expression)", stack.KindNative)
		frames[at].Via = via
	}
}
