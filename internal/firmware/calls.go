package firmware

import (
	"github.com/truestack-dev/truestack/internal/arch"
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
		switch target := im.targetOf(&inst, addr); inst.Flow {
		case arch.Call:
			b.calls = append(b.calls, call{addr + uint64(inst.Len), target, inst.Indirect && target == 0})
		case arch.Jump, arch.Branch, arch.BranchIfEqual, arch.BranchIfUnequal:
			if !function.contains(target) {
				b.exits = append(b.exits, target)
			}
		default:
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

// skippedCaller returns the frame between a function and a return address of its caller's caller,
// if the code proves which it is. The token is for [imageRules.Symbols].
func (im *Image) skippedCaller(callee span, beyond uint64) (returnsTo, token uint64, ok bool) {
	caller, known := im.frameMadeBy(im.callBefore(beyond), callee)
	if !known {
		return 0, 0, false
	}
	var possible []uint64
	for _, c := range im.bodyOf(caller).calls {
		if c.target == callee.start && returnsTo == 0 {
			returnsTo = c.returnsTo
		}
		if im.mayLeadTo(c, callee) {
			possible = append(possible, c.returnsTo)
		}
	}
	if returnsTo != 0 && len(possible) > 1 {
		token = im.sharedCalls(returnsTo, possible)
	}
	return returnsTo, token, returnsTo != 0
}

// frameMadeBy returns the function whose frame a call has made, given that it has gone on to call callee.
func (im *Image) frameMadeBy(c call, callee span) (span, bool) {
	if c.byPointer {
		return im.onlyPointeeCalling(callee)
	}
	function, known := im.symbols.functions.at(c.target)
	return function, known && c.target != 0 && !im.bodyOf(function).leaves()
}

// sharedCalls counts the outer source calls that some return addresses have in common with one of them.
func (im *Image) sharedCalls(addr uint64, others []uint64) uint64 {
	own := im.module.Symbols(addr-1, 0)
	shared := len(own)
	for _, other := range others {
		theirs, n := im.module.Symbols(other-1, 0), 1
		for n < min(shared, len(theirs)) && own[len(own)-1-n].Function == theirs[len(theirs)-1-n].Function {
			n++
		}
		shared = n
	}
	return uint64(shared)
}
