package pclntab

import (
	"math"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/stack"
)

const (
	inlineIndexTable  = 2 // among a function's pc-value tables
	inlineTreePointer = 3 // among its pointers
	maxInlineDepth    = 1024
)

// A Namer finds the calls in progress at addresses, and gets faster with use. It is not safe for
// concurrent use.
type Namer struct {
	table       *Table
	checkpoints checkpoints
	files       map[uint32]string
}

// NewNamer returns a namer of the table's code.
func (t *Table) NewNamer() *Namer {
	return &Namer{table: t, checkpoints: checkpoints{}, files: map[uint32]string{}}
}

// A Call is a place in a source function.
type Call struct {
	Source
	File string
	Line uint32
}

// AppendCalls appends the calls in progress at addr in f, innermost first, or none in its padding.
func (n *Namer) AppendCalls(calls []Call, f *Func, addr uint64) []Call {
	own := *f
	own.checkpoints = n.checkpoints
	if _, inCode := own.value(own.line, addr); !inCode {
		return calls
	}
	for range maxInlineDepth {
		call, ok := own.inlinedCallAt(addr)
		if !ok {
			break
		}
		calls = append(calls, n.call(&own, addr, call.Source))
		addr = f.Entry + uint64(call.callerOffset)
	}
	return append(calls, n.call(&own, addr, Source{id: f.id, name: f.name, startLine: f.startLine}))
}

func (n *Namer) call(f *Func, addr uint64, source Source) Call {
	line, _ := f.value(f.line, addr)
	call := Call{Source: source, Line: uint32(max(line, 0))}
	index, _ := f.value(f.fileIndex, addr)
	r := wire.At(n.table.units, 4*(uint64(f.unit)+uint64(index)))
	offset := r.U32()
	if index >= 0 && !r.Failed() {
		call.File = n.files[offset]
		if call.File == "" {
			call.File = string(wire.CStringAt(n.table.files, uint64(offset)))
			n.files[offset] = call.File
		}
	}
	return call
}

// A Source identifies a function as written, inlined or not.
type Source struct {
	name, startLine uint32
	id              uint8
}

type inlinedCall struct {
	Source
	callerOffset uint32 // of an instruction whose position is the call that was inlined
}

func (f *Func) inlinedCallAt(addr uint64) (call inlinedCall, ok bool) {
	tables, pointers := wire.At(f.pcTables, 4*inlineIndexTable), wire.At(f.funcPointers, 4*inlineTreePointer)
	index, _ := f.value(tables.U32(), addr)
	tree := pointers.U32()
	if index < 0 || pointers.Failed() || tree == math.MaxUint32 || f.table.goFunc == 0 {
		return call, false
	}
	r := wire.NewReader(f.table.file.BytesAt(f.table.goFunc + uint64(tree)))
	if f.table.is118 {
		r.Skip(20*uint64(index) + 2)
		call.id = r.U8()
		r.Skip(9) // padding, file, line
		call.name, call.callerOffset = r.U32(), r.U32()
	} else {
		r.Skip(16 * uint64(index))
		call.id = uint8(r.U32())
		call.name, call.callerOffset, call.startLine = r.U32(), r.U32(), r.U32()
	}
	return call, !r.Failed()
}

// Describe names a function.
func (t *Table) Describe(source Source) stack.Symbol {
	symbol := stack.Symbol{Function: string(wire.CStringAt(t.names, uint64(source.name))), StartLine: int(source.startLine)}
	// The runtime shows every instance of a generic function under one name.
	name := symbol.Function
	if open, end := strings.IndexByte(name, '['), strings.LastIndexByte(name, ']'); 0 <= open && open < end && name[open:end] != "[..." {
		symbol.Function, symbol.Linkage = name[:open]+"[...]"+name[end+1:], name
	}
	symbol.Wrapper = t.isWrapper(source.id)
	return symbol
}

// IsWrapper reports whether the function is glue that the compiler made.
func (f *Func) IsWrapper() bool { return f.table.isWrapper(f.id) }

func (t *Table) isWrapper(id uint8) bool {
	wrapper, ok := t.wrapperID()
	return ok && id == wrapper
}
