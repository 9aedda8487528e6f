package hotspot

import (
	"bytes"
	"debug/elf"
	"iter"

	ourelf "github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

const exportPrefix = "gHotSpotVM"

// exports holds the addresses of the variables through which libjvm.so describes its own structures
// to debuggers, by their names without the prefix.
type exports map[string]uint64

func findExports(file *ourelf.File, bias uint64) exports {
	found := exports{}
	table := file.SymbolTable(elf.SHT_DYNSYM)
	for symbol := range table.Defined() {
		if name, ok := bytes.CutPrefix(table.Name(symbol), []byte(exportPrefix)); ok {
			found[string(name)] = symbol.Value + bias
		}
	}
	return found
}

// structs is what those variables lead to. Fields are named "Type::field".
type structs struct {
	fields    map[string]field
	sizes     map[string]uint64
	constants map[string]uint64
	missing   string // the first name that was asked for in vain
}

// fieldTypes lists the types that are not as wide as a pointer.
var fieldTypes = map[string]field{
	"bool": {size: 1}, "u2": {size: 2}, "int16_t": {size: 2, signed: true}, "int": {size: 4, signed: true},
	"u4": {size: 4}, "unsigned int": {size: 4},
	"AccessFlags": {size: 2}, // the class file's flags come first
}

func readStructs(mem *memory, from exports) *structs {
	s := &structs{fields: map[string]field{}, sizes: map[string]uint64{}, constants: map[string]uint64{}}
	columns, texts := map[string]uint64{}, map[uint64]string{0: ""}
	for name, addr := range from {
		columns[name] = mem.Word(addr)
	}
	cell := func(row []byte, column string) uint64 { return vm.WordAt(row, columns[column+"Offset"]) }
	text := func(row []byte, column string) string {
		addr := cell(row, column)
		if _, ok := texts[addr]; !ok {
			texts[addr] = mem.cString(addr)
		}
		return texts[addr]
	}
	rows := func(table, key string) iter.Seq[[]byte] {
		const maxRows, maxStride = 1 << 13, 256
		addr, stride := columns[table+"s"], min(columns[table+"EntryArrayStride"], maxStride)
		return func(yield func([]byte) bool) {
			for i := range uint64(maxRows) {
				if row := mem.Span(addr+i*stride, addr+(i+1)*stride); cell(row, key) == 0 || !yield(row) {
					return
				}
			}
		}
	}
	for row := range rows("Struct", "StructEntryTypeName") {
		f, ok := fieldTypes[text(row, "StructEntryTypeString")]
		if !ok {
			f.size = wordSize
		}
		f.offset = cell(row, "StructEntryOffset")
		if uint32(cell(row, "StructEntryIsStatic")) != 0 {
			f.offset = cell(row, "StructEntryAddress")
		}
		s.fields[text(row, "StructEntryTypeName")+"::"+text(row, "StructEntryFieldName")] = f
	}
	for row := range rows("Type", "TypeEntryTypeName") {
		s.sizes[text(row, "TypeEntryTypeName")] = cell(row, "TypeEntrySize")
	}
	for row := range rows("IntConstant", "IntConstantEntryName") {
		s.constants[text(row, "IntConstantEntryName")] = uint64(uint32(cell(row, "IntConstantEntryValue")))
	}
	return s
}

func need[T any](s *structs, table map[string]T, name string) T {
	value, ok := table[name]
	if !ok && s.missing == "" {
		s.missing = name
	}
	return value
}

func (s *structs) field(name string) field { return need(s, s.fields, name) }

// size returns that of a type, which is small and not zero.
func (s *structs) size(name string) uint64 {
	const largest = vm.MaxPeek
	return min(max(need(s, s.sizes, name), 1), largest)
}

// A formula is a sum whose fields have been looked up.
type formula struct {
	relative bool
	fields   []field
}

func (s *structs) formula(names sum) formula {
	var f formula
	for _, name := range names {
		if name == self {
			f.relative = true
		} else {
			f.fields = append(f.fields, s.field(name))
		}
	}
	return f
}

// in works the formula out for a copy of the structure at addr.
func (f *formula) in(data []byte, addr uint64) (total uint64) {
	if f.relative {
		total = addr
	}
	for _, term := range f.fields {
		total += term.in(data)
	}
	return total
}
