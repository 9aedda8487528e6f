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

// Symbols returns the calls in progress at addr, innermost first, or none if it is not in Go code.
func (t *Table) Symbols(addr uint64) []stack.Symbol {
	f, ok := t.FuncAt(addr)
	if !ok {
		return nil
	}
	if _, inCode := f.SPDelta(addr); !inCode {
		return nil
	}
	var symbols []stack.Symbol
	for range maxInlineDepth {
		call, ok := f.inlinedCallAt(addr)
		if !ok {
			break
		}
		symbols = append(symbols, f.symbol(addr, call))
		addr = f.Entry + uint64(call.callerOffset)
	}
	return append(symbols, f.symbol(addr, sourceFunc{id: f.id, name: f.name, startLine: f.startLine}))
}

// A sourceFunc is a function as written, inlined or not.
type sourceFunc struct {
	id              uint8
	name, startLine uint32
	callerOffset    uint32 // of an instruction whose position is the call that was inlined
}

func (f *Func) inlinedCallAt(addr uint64) (call sourceFunc, ok bool) {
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

func (f *Func) symbol(addr uint64, source sourceFunc) stack.Symbol {
	t := f.table
	symbol := stack.Symbol{Function: string(wire.CStringAt(t.names, uint64(source.name))), StartLine: int(source.startLine)}
	// The runtime shows every instance of a generic function under one name.
	name := symbol.Function
	if open, end := strings.IndexByte(name, '['), strings.LastIndexByte(name, ']'); 0 <= open && open < end && name[open:end] != "[..." {
		symbol.Function, symbol.Linkage = name[:open]+"[...]"+name[end+1:], name
	}
	if wrapper, ok := t.wrapperID(); ok {
		symbol.Wrapper = source.id == wrapper
	}
	if line, _ := f.value(f.line, addr); line > 0 {
		symbol.Line = int(line)
	}
	if index, _ := f.value(f.fileIndex, addr); index >= 0 {
		r := wire.At(t.units, 4*(uint64(f.unit)+uint64(index)))
		if offset := r.U32(); !r.Failed() {
			symbol.File = string(wire.CStringAt(t.files, uint64(offset)))
		}
	}
	return symbol
}
