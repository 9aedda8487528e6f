// Package pclntab reads the table that every Go binary, stripped or not, keeps for its own
// tracebacks. It knows the layouts of Go 1.18 to 1.26.
package pclntab

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"sort"
	"sync"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// ErrNoTable reports a file that holds no Go code.
var ErrNoTable = errors.New("it has no Go function table")

const (
	magic118 = 0xfffffff0 // Go 1.18 and 1.19
	magic120 = 0xfffffff1 // Go 1.20 and later
)

// A Table describes the Go functions of one file, by the file's own addresses. It is safe for
// concurrent use, and reads the file in place.
type Table struct {
	file    *elf.File
	is118   bool
	quantum uint64
	text    uint64
	goFunc  uint64 // what offsets of inline trees count from; 0 if the module data was not found
	count   int

	names, units, files, values, funcs []byte

	wrapperID func() (uint8, bool)
}

// New finds and checks the table of a file. Its error is [ErrNoTable] if there is none.
func New(file *elf.File) (*Table, error) {
	if !holdsGo(file) {
		return nil, ErrNoTable
	}
	image := newImage(file)
	for addr := range image.headerCandidates() {
		if t := parse(image, addr); t != nil {
			return t, nil
		}
	}
	return nil, errors.New("its Go function table is missing, damaged, or not from Go 1.18 to 1.26")
}

func parse(image *image, addr uint64) *Table {
	data, word := image.BytesAt(addr), image.WordSize
	r := wire.NewReader(data)
	magic, padding, quantum, wordSize := r.U32(), r.U16(), r.U8(), r.U8()
	if magic != magic118 && magic != magic120 || padding != 0 || quantum == 0 || int(wordSize) != word {
		return nil
	}
	t := &Table{file: image.File, is118: magic == magic118, quantum: uint64(quantum)}
	count := r.Uint(word)
	r.Skip(uint64(word)) // number of files
	textField := addr + r.Pos()
	r.Skip(uint64(word))
	var offsets [5]uint64
	for i, part := range []*[]byte{&t.names, &t.units, &t.files, &t.values, &t.funcs} {
		offsets[i] = r.Uint(word)
		if offsets[i] < r.Pos() || offsets[i] > uint64(len(data)) {
			return nil
		}
		*part = data[offsets[i]:]
	}
	if r.Failed() || count == 0 || count >= uint64(len(t.funcs)/8) {
		return nil
	}
	t.count = int(count)
	if module, ok := image.findModuleData(addr, addr+offsets[0]); ok {
		const textWord, goFuncWord118, goFuncWord120 = 22, 38, 40
		goFuncWord := uint64(goFuncWord120)
		if t.is118 {
			goFuncWord = goFuncWord118
		}
		t.text, t.goFunc = image.pointer(module+textWord*uint64(word)), image.pointer(module+goFuncWord*uint64(word))
	} else {
		t.text = image.pointer(textField)
		if t.text == 0 {
			return nil
		}
	}
	// The numbers of special functions change between releases, but this one is always a wrapper.
	t.wrapperID = sync.OnceValues(func() (uint8, bool) {
		f, ok := t.FuncNamed("runtime.deferreturn")
		return f.id, ok && f.id != 0
	})
	return t
}

// Flag says how a function is special to a traceback.
type Flag uint8

// The flags, as the Go linker numbers them.
const (
	FlagTopFrame Flag = 1 << iota // a root
	FlagSPWrite                   // it sets the stack pointer in a way that its table does not show
	FlagAsm
)

// A Func is one physical function.
type Func struct {
	Entry, End uint64
	Flags      Flag

	table                  *Table
	checkpoints            checkpoints // nil unless a Namer keeps them
	id                     uint8
	name, unit, startLine  uint32
	sp, fileIndex, line    uint32 // offsets of pc-value tables
	pcTables, funcPointers []byte
}

func (t *Table) entryOffset(i int) uint64 { return uint64(binary.LittleEndian.Uint32(t.funcs[8*i:])) }

// FuncAt returns the function that holds addr. The padding after a function counts as part of it.
func (t *Table) FuncAt(addr uint64) (Func, bool) {
	offset := addr - t.text
	if offset < t.entryOffset(0) || offset >= t.entryOffset(t.count) {
		return Func{}, false
	}
	f, ok := t.funcAtIndex(max(sort.Search(t.count, func(i int) bool { return t.entryOffset(i) > offset }), 1) - 1)
	// Go's own linker lists the C functions of a cgo program too, with no tables.
	return f, ok && f.sp != 0 && f.Entry <= addr && addr < f.End
}

// Funcs yields every function, in address order.
func (t *Table) Funcs() iter.Seq[Func] {
	return func(yield func(Func) bool) {
		for i := range t.count {
			if f, ok := t.funcAtIndex(i); ok && !yield(f) {
				return
			}
		}
	}
}

// FuncNamed returns the first function of that name, reading the table from its start.
func (t *Table) FuncNamed(name string) (Func, bool) {
	for f := range t.Funcs() {
		if string(wire.CStringAt(t.names, uint64(f.name))) == name {
			return f, true
		}
	}
	return Func{}, false
}

func (t *Table) funcAtIndex(i int) (Func, bool) {
	f := Func{table: t, Entry: t.text + t.entryOffset(i), End: t.text + t.entryOffset(i+1)}
	r := wire.At(t.funcs, uint64(binary.LittleEndian.Uint32(t.funcs[8*i+4:])))
	r.Skip(4) // entry
	f.name = r.U32()
	r.Skip(8) // argument size, deferreturn
	f.sp, f.fileIndex, f.line = r.U32(), r.U32(), r.U32()
	pcTables := r.U32()
	f.unit = r.U32()
	if !t.is118 {
		f.startLine = r.U32()
	}
	f.id, f.Flags = r.U8(), Flag(r.U8())
	r.Skip(1)
	funcPointers := r.U8()
	f.pcTables, f.funcPointers = r.Bytes(4*uint64(pcTables)), r.Bytes(4*uint64(funcPointers))
	return f, !r.Failed()
}

// Name returns the function's name as the linker spells it.
func (f *Func) Name() string { return string(wire.CStringAt(f.table.names, uint64(f.name))) }

// SPDelta returns how far the function has moved the stack pointer down at addr.
func (f *Func) SPDelta(addr uint64) (int32, bool) {
	delta, ok := f.value(f.sp, addr)
	return delta, ok && delta >= 0
}

// value looks addr up in one of the function's pc-value tables.
func (f *Func) value(table uint32, addr uint64) (int32, bool) {
	if table == 0 {
		return -1, false
	}
	at := run{next: table, value: -1}
	if offset := addr - f.Entry; f.checkpoints != nil && offset > checkpointDistance {
		at = f.checkpoints.before(f.table, table, offset)
	}
	at, ok := f.table.advance(at, addr-f.Entry)
	if !ok {
		return -1, false
	}
	return at.value, true
}

// A run is the state of a pc-value table just after one of its rows.
type run struct {
	end   uint32 // of the row's code, from the function's entry
	next  uint32 // where the next row is
	value int32
}

// advance reads on to the row that covers an offset from the function's entry.
func (t *Table) advance(at run, offset uint64) (run, bool) {
	r := wire.At(t.values, uint64(at.next))
	for end := uint64(at.end); ; {
		zigzag := uint32(r.ULEB())
		if zigzag == 0 && end != 0 || r.Failed() {
			return at, false
		}
		at.value += int32(zigzag>>1) ^ -int32(zigzag&1)
		end += r.ULEB() * t.quantum
		if offset < end {
			return run{end: uint32(min(end, math.MaxUint32)), next: uint32(r.Pos()), value: at.value}, true
		}
	}
}
