// Package arch is what truestack needs from a CPU. Each CPU has a folder below this one.
package arch

import (
	"bytes"
	"debug/elf"

	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Text gives the bytes of a module by its own addresses. An *elf.File is one.
type Text interface {
	// Loaded returns a run of bytes that holds addr and the address of the first, or none.
	Loaded(addr uint64) (data []byte, start uint64)
}

// Bytes is a Text of one run of bytes.
type Bytes struct {
	Data  []byte
	Start uint64
}

// Loaded implements Text.
func (b Bytes) Loaded(addr uint64) ([]byte, uint64) {
	if addr-b.Start >= uint64(len(b.Data)) {
		return nil, 0
	}
	return b.Data, b.Start
}

// A CPU describes one architecture. The rules that it returns are shared and must not be changed.
type CPU interface {
	Decoder
	// Name is what people call it.
	Name() string
	Machine() elf.Machine
	// Convention is the platform's calling convention.
	Convention() Convention
	// Layout describes the registers to the walker.
	Layout() *unwind.CPU
	// FollowsCall reports whether a call instruction ends at addr. It is true if the bytes cannot be had.
	FollowsCall(text Text, addr uint64) bool
	// Planted returns the rule for code at addr that the kernel or the C library makes a function
	// return to without a call, such as a signal restorer, or nil.
	Planted(text Text, addr uint64) *unwind.Rule
	// Idiom returns the rule for well-known code at pc that is no function and so cannot be
	// analysed as one, such as a linker's stub or the start of a new thread, or nil.
	Idiom(text Text, pc stack.PC) *unwind.Rule
	// Disassemble spells the instruction that code starts with, which is at addr, for a person.
	Disassemble(code []byte, addr uint64) string
	// ChainGuess is the step along the frame-pointer chain, with nothing to confirm it.
	ChainGuess() *unwind.Rule
}

// A Corrector is a CPU that knows code whose unwind table is wrong in a way that no check reveals.
type Corrector interface {
	// Correct returns the rule to use in place of the table's at pc, or nil.
	Correct(text Text, pc stack.PC, table *unwind.Rule) *unwind.Rule
}

// A Linker is a CPU whose stubs take several instructions to find the word that they jump through.
type Linker interface {
	// StubSlot returns the address of that word, if a stub starts at addr.
	StubSlot(text Text, addr uint64) (slot uint64, ok bool)
}

// A FarCaller is a CPU that takes two instructions to call or jump to a fixed address far away.
type FarCaller interface {
	// FarTarget returns that address, if the second of them is at addr.
	FarTarget(text Text, addr uint64) (target uint64, ok bool)
}

// A Predicator is a CPU whose instructions can govern those after them.
type Predicator interface {
	// Either returns a rule that finds out whether the instructions after the governing one at addr
	// have had their effect, and applies one of the two.
	Either(text Text, addr uint64, ran, skipped *unwind.Rule) *unwind.Rule
}

// A Switcher is a CPU whose compilers put the table of a switch among the instructions.
type Switcher interface {
	// Cases returns where the jump or call at addr can lead, and where its table ends. It returns
	// none if that is no switch, or if the size of the table is not sure.
	Cases(text Text, addr uint64) (targets []uint64, end uint64)
}

// Around returns the bytes before addr and those from it on. Both are empty if addr is not loaded.
func Around(text Text, addr uint64) (before, from []byte) {
	data, start := text.Loaded(addr)
	if len(data) == 0 {
		return nil, nil
	}
	return data[:addr-start], data[addr-start:]
}

// Within reports whether addr is the start of one of some instructions, which stand there in a row.
func Within(text Text, addr uint64, instructions ...[]byte) bool {
	before, from := Around(text, addr)
	all, done := bytes.Join(instructions, nil), 0
	for _, instruction := range instructions {
		if bytes.HasPrefix(from, all[done:]) && bytes.HasSuffix(before, all[:done]) {
			return true
		}
		done += len(instruction)
	}
	return false
}

// CallEndsAt implements FollowsCall for a CPU whose calls have the given lengths, shortest first.
// Instructions are aligned to the shortest.
func CallEndsAt(decoder Decoder, text Text, addr uint64, lengths ...int) bool {
	if data, _ := text.Loaded(addr - 1); len(data) == 0 {
		return true
	}
	return addr%uint64(lengths[0]) == 0 && AnyCallEndsAt(decoder, text, addr, lengths, func(*Inst) bool { return true })
}

// AnyCallEndsAt reports whether the bytes before addr can be read as a wanted call with one of the lengths, which it tries in order.
func AnyCallEndsAt(decoder Decoder, text Text, addr uint64, lengths []int, isWanted func(*Inst) bool) bool {
	data, start := text.Loaded(addr - 1)
	if len(data) == 0 {
		return false
	}
	var inst Inst
	before := data[:addr-start]
	for _, n := range lengths {
		if n > len(before) {
			continue
		}
		decoder.Decode(before[len(before)-n:], addr-uint64(n), &inst)
		if inst.Flow == Call && inst.Len == n && isWanted(&inst) {
			return true
		}
	}
	return false
}
