package firmware

import (
	stdelf "debug/elf"
	"slices"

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
	top := im.placeOf(stack.ExactPC(addrs[0]))
	if len(addrs) < 3 || !top.isFrame || top.compact || top.isRoot {
		return linkUnsure
	}
	second := im.callBefore(addrs[1])
	isOwn := top.function.contains(addrs[1] - 1)
	callsTop := second.target != 0 && second.target == top.function.start
	switch {
	case top.linked && (isOwn && !im.mayLeadTo(second, top.function) || !isOwn && addrs[1] == addrs[2] && callsTop):
		return linkAlways
	case top.linked && !isOwn && callsTop:
		return linkCompact
	case !top.linked && !isOwn && callsTop:
		return linkAlways
	case !top.linked && !im.mayLeadTo(second, top.function) && !isOwn:
		return linkCompact
	}
	return linkUnsure
}

// holdsCaller reports whether the link register has the caller of a frame that is not linked.
func (im *Image) holdsCaller(top *place, link uint64) bool {
	switch {
	case top.inRegister || top.compact:
		return true
	case !top.function.contains(link - 1): // any call that it made would have left an address of its own
		return im.placeOf(stack.ReturnAddress(link)).isFrame && im.mayLeadTo(im.callBefore(link), top.function)
	}
	hasCalled := slices.ContainsFunc(im.bodyOf(top.function).calls, func(c call) bool { return c.returnsTo <= top.PC.Addr() })
	return !hasCalled && im.callBefore(link).target == top.function.start
}

// A chain turns the addresses of one sample into frames.
type chain struct {
	*Image
	trace *stack.Trace
	top   *place
	// doubted says that the device's walk has gone astray, so what follows must be borne out by the code.
	doubted bool
}

// resolve replaces trace with the part of a device's walk that can be real. It reports whether the
// addresses are such as this image could give.
func (im *Image) resolve(addrs []uint64, style linkStyle, trace *stack.Trace) (fits bool) {
	mask := ^im.CPU.Layout().NonAddressBits
	c := chain{Image: im, trace: trace}
	trace.Locations, trace.End = trace.Locations[:0], stack.EndUnknown
	c.enter(im.placeOf(stack.ExactPC(addrs[0]&mask)), stack.ViaRegisters)
	rest := addrs[1:]
	unsure := style == linkUnsure && !c.top.compact
	if len(rest) > 0 && !c.top.isRoot && (style == linkAlways || style == linkUnsure || style == linkCompact && c.top.compact) {
		link := im.placeOf(stack.ReturnAddress(rest[0] & mask))
		if rest = rest[1:]; !c.top.linked && link.isFrame && c.top.isFrame && im.holdsCaller(c.top, link.PC.Addr()) {
			c.enter(link, stack.ViaAnalysis)
		}
	}
	for i, addr := range rest {
		next := im.placeOf(stack.ReturnAddress(addr & mask))
		if c.top.isRoot || !next.isFrame || !c.step(next) {
			// The outermost word is often junk.
			return c.top.isFrame && (c.top.isRoot || c.doubted || i == len(rest)-1 && i > 0)
		}
		if i == 0 && unsure {
			trace.Locations[len(trace.Locations)-1].Via = stack.ViaGuess
		}
	}
	return c.top.isFrame
}

func (c *chain) enter(p *place, via stack.Via) {
	location := p.Location
	location.Via = via
	if c.trace.Locations, c.top = append(c.trace.Locations, location), p; p.isRoot {
		c.trace.End = stack.EndComplete
	}
}

// step goes on to the device's next entry, and reports whether that can be a frame at all.
func (c *chain) step(next *place) bool {
	leads := c.mayLeadTo(c.callBefore(next.PC.Addr()), c.top.function)
	if c.walksByIndex() {
		return c.stepByIndex(next, leads)
	}
	if c.top.linked && leads {
		c.enter(next, stack.ViaFramePointer)
	} else if addr, token, ok := c.skippedCaller(c.top.function, next.PC.Addr()); ok && c.top.isFrame && !c.top.linked {
		c.enter(c.placeOf(stack.ReturnAddress(addr)), stack.ViaAnalysis)
		c.trace.Locations[len(c.trace.Locations)-1].Token = token
		c.enter(next, stack.ViaFramePointer)
	} else {
		c.enter(next, stack.ViaGuess)
	}
	return true
}

// stepByIndex knows that the index describes only a whole frame. In a prologue or an epilogue the
// device reads the wrong word, and all later ones from the wrong place.
func (c *chain) stepByIndex(next *place, leads bool) bool {
	switch entry := c.index.Rule(c.top.PC.Lookup()); {
	case c.doubted && !leads:
		return false
	case c.doubted:
		c.enter(next, stack.ViaGuess)
	case c.top.linked && leads:
		c.enter(next, stack.ViaTable)
	case c.top.inRegister && leads && entry != nil && entry.Return == c.CPU.Layout().AtEntry.Return:
		c.doubted = true
		c.enter(next, stack.ViaTable)
	default:
		c.doubted = true
		c.enter(next, stack.ViaGuess)
	}
	return true
}
