package php

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/stack"
)

// A chain is the frames of one sample, innermost first.
type chain struct {
	frames []frame
	cut    stack.End // why the outermost are missing, or 0
	walk   uint64    // as the target counts them
}

type frame struct {
	addr uint64
	function
	op            op // as the frame holds it
	isCalledFromC bool
}

// endsGroup holds for the frame with which a call of the loop has started.
func (f *frame) endsGroup() bool { return f.isCalledFromC && !f.isInternal }

// find returns the index of the frame of PHP code that has an address, from one index on, or -1.
func (c *chain) find(from int, addr uint64) int {
	for at := from; at < len(c.frames); at++ {
		if c.frames[at].addr == addr && !c.frames[at].isInternal {
			return at
		}
	}
	return -1
}

// groupsOnStack counts those from an index on that run on one native stack. Each fiber has its own.
func (c *chain) groupsOnStack(from int) (groups int, isInFiber bool) {
	for at := from; at < len(c.frames); at++ {
		if at > 0 && c.frames[at].role == nameless && c.frames[at-1].isCalledFromC {
			return groups, true
		}
		if c.frames[at].endsGroup() {
			groups++
		}
	}
	return groups, false
}

// Every frame costs the plan a copy, so a longer list is a cycle.
const mostFrames = plan.MaxCopied / (plan.CopyHeader + frameSize)

func (r *reader) readChain(c *chain, addr uint64) {
	*c = chain{frames: c.frames[:0], walk: r.target.Walks}
	for steps := 0; addr != 0 && c.cut == 0; steps++ {
		data, wasCopied := r.copied.Bytes(addr, frameSize)
		switch {
		case !wasCopied:
			c.cut = stack.EndMemoryMissing
		case steps > mostFrames || len(c.frames) > mostFrames:
			c.frames = c.frames[:0]
			c.cut = stack.EndBadAddress
		case wordAt(data, frameFunction) != 0:
			c.frames = append(c.frames, r.frameOf(addr, data))
		case wordAt(data, frameThis)+uint64(r.generatorPlaceholder) == addr:
			r.readDelegators(c, wordAt(data, frameThis))
		}
		addr = wordAt(data, frameCaller)
	}
	if last := len(c.frames) - 1; c.cut == 0 && last >= 0 && !c.frames[last].isCalledFromC {
		c.cut = stack.EndBadAddress
	}
}

// readDelegators adds the generators that wait in "yield from" for the last frame, given the one that was resumed.
func (r *reader) readDelegators(c *chain, generator uint64) {
	first := len(c.frames)
	for {
		delegate, hasDelegate := r.copied.Word(generator + uint64(r.generatorDelegate))
		addr, _ := r.copied.Word(generator + uint64(r.generatorFrame))
		// The running generator has a delegate of its own just before it gives way to that.
		if first == 0 || hasDelegate && (delegate == 0 || addr == c.frames[first-1].addr) {
			break
		}
		data, hasFrame := r.copied.Bytes(addr, frameSize)
		if !hasDelegate || !hasFrame || len(c.frames) > mostFrames {
			c.frames = c.frames[:first]
			c.cut = stack.EndMemoryMissing
			return
		}
		c.frames = append(c.frames, r.frameOf(addr, data))
		generator = delegate
	}
	slices.Reverse(c.frames[first:])
	// One call of the loop stands for them all.
	for at := max(first-1, 0); at < len(c.frames)-1; at++ {
		c.frames[at].isCalledFromC = false
	}
}

func (r *reader) frameOf(addr uint64, data []byte) frame {
	f := frame{addr: addr, function: r.functionAt(wordAt(data, frameFunction)), isCalledFromC: halfAt(data, frameFlags)&calledFromC != 0}
	stored, globals := wordAt(data, frameOp), r.globals+r.bias
	if stored == globals+uint64(r.exceptionOps) {
		stored, _ = r.copied.Word(globals + uint64(r.throwingOp))
	}
	f.op = r.opOf(&f.function, stored)
	return f
}
