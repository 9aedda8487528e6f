package firmware

import (
	stdelf "debug/elf"
	"encoding/binary"
	"maps"
	"slices"
)

// A firmware image is the whole program, so a call through a pointer can only go to a function whose
// address is somewhere in it. On x86-64 an address is always in one piece, and so can be found.

// pointees are the functions whose frame a call through a pointer can make.
type pointees struct {
	functions map[span]bool
	callers   map[span][]span // those of them that may call a function
}

// onlyPointeeCalling returns the one such function that may call callee, if there is just one.
func (im *Image) onlyPointeeCalling(callee span) (span, bool) {
	if im.CPU.Machine() != stdelf.EM_X86_64 || im.file.Segment(stdelf.PT_DYNAMIC) != nil {
		return span{}, false
	}
	if im.pointees == nil {
		im.pointees = &pointees{functions: im.withTailCalls(im.addressesTaken()), callers: map[span][]span{}}
	}
	callers, known := im.pointees.callers[callee]
	if !known {
		for function := range im.pointees.functions {
			if slices.ContainsFunc(im.bodyOf(function).calls, func(c call) bool { return im.mayReach(c.target, callee) }) {
				callers = append(callers, function)
			}
		}
		im.pointees.callers[callee] = callers
	}
	if len(callers) != 1 {
		return span{}, false
	}
	return callers[0], true
}

// addressesTaken looks at every offset of code and data alike. A chance match can only add doubt.
func (im *Image) addressesTaken() []span {
	byLowHalf, taken := map[uint32]span{}, map[span]bool{}
	for _, function := range im.symbols.functions {
		byLowHalf[uint32(function.start)] = function
	}
	note := func(addr uint32) {
		if function, ok := byLowHalf[addr]; ok {
			taken[function] = true
		}
	}
	for _, segment := range im.file.Segments {
		if segment.Type != stdelf.PT_LOAD {
			continue
		}
		data := im.file.BytesAt(segment.Addr)
		for i := 0; i+4 <= len(data); i++ {
			const operandMask, fromPC = 0xc7, 0x05
			value := binary.LittleEndian.Uint32(data[i:])
			note(value)
			if i > 0 && data[i-1]&operandMask == fromPC {
				note(uint32(segment.Addr) + uint32(i+4) + value)
			}
		}
	}
	return slices.Collect(maps.Keys(taken))
}

// withTailCalls returns some functions, and all that they lead to by direct jumps.
func (im *Image) withTailCalls(pending []span) map[span]bool {
	reached := map[span]bool{}
	for len(pending) > 0 {
		function := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if reached[function] {
			continue
		}
		reached[function] = true
		for _, target := range im.bodyOf(function).exits {
			if next, ok := im.symbols.functions.at(target); ok && target != 0 {
				pending = append(pending, next)
			}
		}
	}
	return reached
}

// mayReach reports whether a call's frame can be that of callee. A target of 0 is any pointer's.
func (im *Image) mayReach(target uint64, callee span) bool {
	isOpen := func(target uint64) bool {
		if target == 0 {
			return im.pointees.functions[callee]
		}
		_, known := im.symbols.functions.at(target)
		return !known
	}
	first, known := im.symbols.functions.at(target)
	if target == 0 || !known {
		return isOpen(target)
	}
	for function := range im.withTailCalls([]span{first}) {
		if function == callee || slices.ContainsFunc(im.bodyOf(function).exits, isOpen) {
			return true
		}
	}
	return false
}
