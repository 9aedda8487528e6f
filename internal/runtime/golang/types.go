package golang

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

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
