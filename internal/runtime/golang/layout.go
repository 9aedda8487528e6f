package golang

import (
	"io"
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
	m struct{ size, gsignal, curg, vdsoSP uint64 }
}

// A reader gives zero for what cannot be read.
type reader struct{ io.ReaderAt }

func (r reader) bytes(addr, size uint64) []byte {
	data := make([]byte, size)
	if _, err := r.ReadAt(data, int64(addr)); err != nil {
		return nil
	}
	return data
}

func (r reader) word(addr uint64) uint64 { return vm.WordAt(r.bytes(addr, 8), 0) }

func (r reader) text(header uint64) string {
	const longest = 64
	return string(r.bytes(r.word(header), min(r.word(header+8), longest)))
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
		r.g.size, r.m.size = g.size, m.size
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

type structType struct {
	size   uint64
	fields map[string]structField
}

type structField struct{ kind, offset uint64 }

// structAt reads the description of a struct type. It has no fields if something else is there.
func (r reader) structAt(addr uint64) structType {
	const kindByte, kindMask, kindStruct, fieldsSlice, fieldSize, mostFields, largest = 23, 31, 25, 56, 24, 512, 64 << 10
	header := r.bytes(addr, fieldsSlice+16)
	count := vm.WordAt(header, fieldsSlice+8)
	s := structType{size: vm.WordAt(header, 0), fields: map[string]structField{}}
	if header == nil || header[kindByte]&kindMask != kindStruct || count == 0 || count > mostFields || s.size > largest {
		return s
	}
	fields := r.bytes(vm.WordAt(header, fieldsSlice), count*fieldSize)
	// Go 1.18 doubles each offset, which puts the last fields beyond the end.
	shift := 0
	if vm.WordAt(fields, count*fieldSize-8) > s.size {
		shift = 1
	}
	for field := range slices.Chunk(fields, fieldSize) {
		// A name is a byte of flags, a length, and the text. Only short ones are of interest.
		if name := r.bytes(vm.WordAt(field, 0), 16); name != nil && int(name[1]) <= len(name)-2 {
			s.fields[string(name[2:][:name[1]])] = structField{kind: vm.WordAt(field, 8), offset: vm.WordAt(field, 16) >> shift}
		}
	}
	return s
}

// offsets looks fields up by name, and reports whether all are there.
func (s structType) offsets(wanted map[string]*uint64) bool {
	for name, offset := range wanted {
		field, ok := s.fields[name]
		if !ok || field.offset >= s.size {
			return false
		}
		*offset = field.offset
	}
	return true
}
