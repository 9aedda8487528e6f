package firmware

import (
	stdelf "debug/elf"
	"slices"

	"github.com/truestack-dev/truestack/internal/unwind/chain"
	"github.com/truestack-dev/truestack/stack"
)

// A linkStyle says what a device puts after the pc of a sample.
type linkStyle uint8

const (
	linkUnsure  linkStyle = iota
	linkNever             // the first entry of its chain
	linkAlways            // the link register, whatever that holds
	linkCompact           // the link register in a compact leaf only
)

// style is linkUnsure for RISC-V, where it depends on the release.
func (im *Image) style() linkStyle {
	switch im.CPU.Machine() {
	case stdelf.EM_RISCV:
		return linkUnsure
	case stdelf.EM_AARCH64:
		return linkAlways
	default:
		return linkNever
	}
}

// styleShownBy returns the style that one sample of RISC-V gives away, if it does.
func (im *Image) styleShownBy(addrs []uint64) linkStyle {
	top := im.linkAt(stack.ExactPC(addrs[0]))
	if len(addrs) < 3 || !top.IsFrame || top.Compact || top.IsRoot {
		return linkUnsure
	}
	function := im.functionOf(top)
	second := im.callBefore(addrs[1])
	isOwn := function.contains(addrs[1] - 1)
	callsTop := second.target != 0 && second.target == function.start
	switch {
	case top.Linked && (isOwn && !im.mayLeadTo(second, function) || !isOwn && addrs[1] == addrs[2] && callsTop):
		return linkAlways
	case top.Linked && !isOwn && callsTop:
		return linkCompact
	case !top.Linked && !isOwn && callsTop:
		return linkAlways
	case !top.Linked && !im.mayLeadTo(second, function) && !isOwn:
		return linkCompact
	}
	return linkUnsure
}

func (im *Image) linkAt(pc stack.PC) chain.Link { return im.chains.Link(im, anyTime, pc) }

// functionOf returns an empty span for code that has no symbol.
func (im *Image) functionOf(link chain.Link) span {
	if link.Module == nil {
		return span{}
	}
	function, _ := im.symbols.functions.at(link.PC.Lookup())
	return function
}

// mayCall reports whether the call before a return address can have made the frame of callee.
func (im *Image) mayCall(caller, callee chain.Link) bool {
	return im.mayLeadTo(im.callBefore(caller.PC.Addr()), im.functionOf(callee))
}

// holdsCaller reports whether the link register has the caller of a frame that is not linked.
func (im *Image) holdsCaller(top, register chain.Link) bool {
	function := im.functionOf(top)
	switch {
	case top.InRegister || top.Compact:
		return true
	case !function.contains(register.PC.Lookup()): // any call that it made would have left an address of its own
		return register.IsFrame && im.mayCall(register, top)
	}
	hasCalled := slices.ContainsFunc(im.bodyOf(function).calls, func(c call) bool { return c.returnsTo <= top.PC.Addr() })
	return !hasCalled && im.callBefore(register.PC.Addr()).target == function.start
}

// A deviceWalk is the chain of one sample. Since the image is the whole program, its calls can refute
// a step, or restore a frame.
type deviceWalk struct {
	chain.Walk
	image *Image
	// doubted says that the device's walk has gone astray, so what follows must be borne out by the code.
	doubted bool
}

// resolve replaces trace with the part of a device's walk that can be real. It reports whether the
// addresses are such as this image could give.
func (im *Image) resolve(addrs []uint64, style linkStyle, trace *stack.Trace) (fits bool) {
	w := deviceWalk{Walk: im.chains.Start(im, anyTime, trace), image: im}
	top, rest := w.Link(stack.ExactPC(addrs[0])), addrs[1:]
	w.Enter(top, stack.ViaRegisters)
	if len(rest) > 0 && !top.IsRoot && (style == linkAlways || style == linkUnsure || style == linkCompact && top.Compact) {
		register := w.Link(stack.ReturnAddress(rest[0]))
		rest = rest[1:]
		if !top.Linked && register.IsFrame && top.IsFrame && im.holdsCaller(top, register) {
			w.Enter(register, stack.ViaAnalysis)
		}
	}
	// What was taken for the link register may have been the chain's first entry.
	unsure := style == linkUnsure && !top.Compact
	taken := w.Follow(rest, func(next chain.Link) (stack.Via, bool) {
		via, ok := w.step(next)
		if unsure {
			via = stack.ViaGuess
			unsure = false
		}
		return via, ok
	})
	onlyLastIsJunk := taken == len(rest)-1 && taken > 0 // as the outermost word often is
	return w.Top.IsFrame && (taken == len(rest) || w.Top.IsRoot || w.doubted || onlyLastIsJunk)
}

// step says how the device's next entry was found, and whether that can be a frame at all.
func (w *deviceWalk) step(next chain.Link) (stack.Via, bool) {
	leads := w.image.mayCall(next, w.Top)
	switch {
	case w.image.walksByIndex():
		return w.stepByIndex(leads)
	case w.Top.Linked && leads:
		return stack.ViaFramePointer, true
	}
	if skipped, ok := w.image.skippedCaller(w.Top, next); ok {
		w.Enter(skipped, stack.ViaAnalysis)
		return stack.ViaFramePointer, true
	}
	return stack.ViaGuess, true
}

// stepByIndex knows that the index describes only a whole frame. In a prologue or an epilogue the
// device reads the wrong word, and all later ones from the wrong place.
func (w *deviceWalk) stepByIndex(leads bool) (stack.Via, bool) {
	if w.doubted {
		return stack.ViaGuess, leads
	}
	if w.Top.Linked && leads {
		return stack.ViaTable, true
	}
	w.doubted = true
	entry := w.image.index.Rule(w.Top.PC.Lookup())
	if w.Top.InRegister && leads && entry != nil && entry.Return == w.image.CPU.Layout().AtEntry.Return {
		return stack.ViaTable, true
	}
	return stack.ViaGuess, true
}
