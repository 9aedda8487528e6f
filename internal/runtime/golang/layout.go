package golang

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// An instance reads the goroutines of one process. It needs neither symbols nor the release's number:
// the runtime's own code leads to its variables, and to the descriptions of its types that it keeps
// for the garbage collector.
type instance struct {
	program *program
	bias    uint64
	memory  reader
	gOffset int64 // as in a threadLayout

	labels     labelLayout
	labelTries int

	// The rest is known once it is prepared.
	sought, prepared bool
	allgs            uint64
	reasons          uint64 // the array of the names of reasons to wait, or 0
	reasonNames      [256]string

	g struct{ size, m, syscallSP, syscallPC, status, id, waitSince, waitReason, lockedM, creator, entry uint64 }
	m struct{ gsignal, curg, vdsoSP uint64 }
}

// Attach implements vm.Binary.
func (b *program) Attach(target *vm.Target, mapped vm.Mapped) vm.Instance {
	if b.dialect == nil {
		return unreadable{}
	}
	if target.Memory == nil {
		return nil
	}
	return &instance{program: b, bias: mapped.Bias, memory: reader{target.Memory}}
}

// findGOffset reports whether there is no more to learn of it.
func (r *instance) findGOffset() bool {
	offset, ok := r.program.dialect.gOffset(r.memory, r.bias)
	if !ok {
		offset = r.program.dialect.conventions().usualGOffset
	}
	r.gOffset = offset
	return ok || !r.program.startsInC()
}

func (r *instance) findLayouts() bool {
	const pointerElem = 48
	for _, addr := range r.program.dialect.addressesUsedBy("runtime.malg") { // it allocates a g
		g := r.memory.structAt(addr + r.bias)
		if g.fields["goid"].kind == 0 {
			continue
		}
		m := r.memory.structAt(r.memory.word(g.fields["m"].kind + pointerElem))
		r.g.size = g.size
		if r.program.setsLabels() {
			_, isRecent := g.fields["fipsIndicator"] // it came with Go 1.24 too
			r.labels = labelLayout{offset: int64(g.fields["labels"].offset), isSlice: isRecent}
		}
		return g.offsets(map[string]*uint64{
			"m": &r.g.m, "syscallsp": &r.g.syscallSP, "syscallpc": &r.g.syscallPC, "atomicstatus": &r.g.status, "goid": &r.g.id,
			"waitsince": &r.g.waitSince, "waitreason": &r.g.waitReason, "lockedm": &r.g.lockedM, "gopc": &r.g.creator, "startpc": &r.g.entry,
		}) && m.offsets(map[string]*uint64{"gsignal": &r.m.gsignal, "curg": &r.m.curg, "vdsoSP": &r.m.vdsoSP}) &&
			g.fields["sched"].offset == gSchedSP && g.size > gSchedSP
	}
	return false
}

func (r *instance) findVariables() bool {
	code := r.program.dialect
	for _, addr := range append(code.addressesUsedBy("runtime.goroutineheader"), code.addressesUsedBy("runtime.waitReason.String")...) {
		if r.memory.text(addr+r.bias+16) == "GC assist marking" {
			r.reasons = addr + r.bias
		}
	}
	// Appending to a slice stores all its three words, and that function appends to one slice.
	stored := code.addressesStoredBy("runtime.allgadd")
	for _, addr := range stored {
		if slices.Contains(stored, addr+8) && slices.Contains(stored, addr+16) {
			r.allgs = addr + r.bias
			return true
		}
	}
	return false
}
