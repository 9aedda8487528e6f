package firmware

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind/chain"
	"github.com/truestack-dev/truestack/stack"
)

// A call is a call instruction. Its target is 0 if that is not fixed.
type call struct {
	returnsTo, target uint64
	byPointer         bool
}

// A body is what a function's instructions say about where it can lead.
type body struct {
	calls []call
	// exits are where it may jump to another function, which then takes over its frame. One that is
	// not fixed is 0.
	exits []uint64
}

func (b *body) leaves() bool { return len(b.exits) > 0 }

// hasTangledFunctions reports symbols that overlap so much that the same bytes would be decoded again and again.
func (im *Image) hasTangledFunctions() bool {
	const mostOverlap = 16
	var size uint64
	seen := map[span]bool{}
	for _, function := range im.symbols.functions {
		if !seen[function] {
			size += min(function.end-function.start, uint64(len(im.file.BytesAt(function.start))))
		}
		seen[function] = true
	}
	return size > mostOverlap*uint64(len(im.file.Data))
}

// bodyOf decodes a function from its first byte to its last. Data among its instructions can only
// add doubt.
func (im *Image) bodyOf(function span) *body {
	if b := im.bodies[function]; b != nil {
		return b
	}
	b := &body{}
	var inst arch.Inst
	for addr := function.start; function.contains(addr); addr += uint64(inst.Len) {
		code := im.file.BytesAt(addr)
		if len(code) == 0 {
			break
		}
		im.CPU.Decode(code, addr, &inst)
		target := im.targetOf(&inst, addr)
		if inst.Flow == arch.Call {
			b.calls = append(b.calls, call{addr + uint64(inst.Len), target, inst.Indirect && target == 0})
		} else if inst.Flow.IsJump() && !function.contains(target) {
			b.exits = append(b.exits, target)
		}
	}
	im.bodies[function] = b
	return b
}

func (im *Image) targetOf(inst *arch.Inst, addr uint64) uint64 {
	if !inst.Indirect {
		return inst.Target
	}
	if far, ok := im.CPU.(arch.FarCaller); ok {
		if target, ok := far.FarTarget(im.file, addr); ok {
			return target
		}
	}
	return 0
}

// callBefore returns the call that a return address follows. Its target is 0 if that is not known.
func (im *Image) callBefore(addr uint64) call {
	if function, ok := im.symbols.functions.at(addr - 1); ok {
		for _, c := range im.bodyOf(function).calls {
			if c.returnsTo == addr {
				return c
			}
		}
	}
	return call{returnsTo: addr}
}

// mayLeadTo reports whether the frame that a call makes can be that of a function.
func (im *Image) mayLeadTo(c call, function span) bool {
	called, known := im.symbols.functions.at(c.target)
	return c.target == 0 || !known || function == (span{}) || called == function || im.bodyOf(called).leaves()
}

// skippedCaller returns the frame that a device has passed over between one that is not linked and
// the next of its chain, if the code proves which it is.
func (im *Image) skippedCaller(top, next chain.Link) (chain.Link, bool) {
	if top.Linked || !top.IsFrame {
		return chain.Link{}, false
	}
	callee := im.functionOf(top)
	caller, known := im.frameMadeBy(im.callBefore(next.PC.Addr()), callee)
	if !known {
		return chain.Link{}, false
	}
	possible := slices.DeleteFunc(slices.Clone(im.bodyOf(caller).calls), func(c call) bool { return !im.mayLeadTo(c, callee) })
	direct := slices.IndexFunc(possible, func(c call) bool { return c.target == callee.start })
	if direct < 0 {
		return chain.Link{}, false
	}
	skipped := im.linkAt(stack.ReturnAddress(possible[direct].returnsTo))
	if len(possible) > 1 {
		skipped.Token = im.sharedCalls(possible[direct], possible).token()
	}
	return skipped, true
}

// frameMadeBy returns the function whose frame a call has made, given that it has gone on to call callee.
func (im *Image) frameMadeBy(c call, callee span) (span, bool) {
	if c.byPointer {
		return im.onlyPointeeCalling(callee)
	}
	function, known := im.symbols.functions.at(c.target)
	return function, known && c.target != 0 && !im.bodyOf(function).leaves()
}
