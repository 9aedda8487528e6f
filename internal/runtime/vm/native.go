package vm

import (
	"bytes"
	stdelf "debug/elf"
	"iter"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/symbols/symtab"
)

// Native finds the functions of an interpreter's file, also where that is stripped. Addresses are the file's own.
type Native struct {
	File
	table *cfi.Table // may be nil
}

// NewNative takes a file that is not Generated.
func NewNative(file File) *Native {
	return &Native{File: file, table: cfi.EHFrame(file.CPU.Layout(), file.ELF)}
}

func (n *Native) describe(addr uint64) (cfi.FDE, bool) {
	if n.table == nil {
		return cfi.FDE{}, false
	}
	return n.table.Find(addr)
}

// Functions yields the name and span of each that a symbol table has. One that is in both is yielded twice.
func (n *Native) Functions() iter.Seq2[[]byte, Span] {
	return func(yield func([]byte, Span) bool) {
		for _, kind := range []stdelf.SectionType{stdelf.SHT_DYNSYM, stdelf.SHT_SYMTAB} {
			table := n.ELF.SymbolTable(kind)
			for symbol := range table.Defined() {
				if symbol.Type == stdelf.STT_FUNC && !yield(table.Name(symbol), Span{Start: symbol.Value, End: symbol.Value + symbol.Size}) {
					return
				}
			}
		}
	}
}

// Named returns all the code of a function, with the copies and parts that a compiler has made of it.
func (n *Native) Named(name string) (spans []Span) {
	prefix := []byte(name)
	for linkage, span := range n.Functions() {
		if suffix, ok := bytes.CutPrefix(linkage, prefix); ok && (len(suffix) == 0 || suffix[0] == '.') {
			spans = withSpan(spans, span)
		}
	}
	return n.withOtherParts(spans)
}

// Around returns all the code of the function that holds an address.
func (n *Native) Around(addr uint64) []Span {
	fde, ok := n.describe(addr)
	if !ok {
		return nil
	}
	return n.withOtherParts([]Span{{Start: fde.Start, End: fde.End}})
}

// TracingPoints yields the name and address of each of a provider's USDT probes.
func (n *Native) TracingPoints(provider string) iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		for point := range n.ELF.TracingPoints() {
			if point.Provider == provider && !yield(point.Name, point.Addr) {
				return
			}
		}
	}
}

// AnyHolds reports whether addr is in one of the spans.
func AnyHolds(spans []Span, addr uint64) bool {
	return slices.ContainsFunc(spans, func(s Span) bool { return s.Contains(addr) })
}

func withSpan(spans []Span, span Span) []Span {
	if span.Start >= span.End || AnyHolds(spans, span.Start) {
		return spans
	}
	return append(spans, span)
}

// withOtherParts finds the code that a compiler has moved out of the way. Unlike a tail call, a jump there
// arrives with a frame.
func (n *Native) withOtherParts(spans []Span) []Span {
	const mostParts = 16
	for i := 0; i < min(len(spans), mostParts); i++ { //nolint:intrange // spans grows
		for _, inst := range n.Instructions(spans[i]) {
			isJump := inst.Flow.IsJump()
			if !isJump || inst.Indirect || len(spans) >= mostParts || AnyHolds(spans, inst.Target) {
				continue
			}
			fde, ok := n.describe(inst.Target)
			if !ok || symtab.InStubs(n.ELF, inst.Target) { // their rule is never that of an entry
				continue
			}
			if rule := fde.Rule(inst.Target); rule != nil && rule.End == 0 && rule.CFA != n.CPU.Layout().AtEntry.CFA {
				spans = withSpan(spans, Span{Start: fde.Start, End: fde.End})
			}
		}
	}
	return spans
}

// Instructions yields each of a span with its address. One is valid until the next.
func (n *Native) Instructions(span Span) iter.Seq2[uint64, *arch.Inst] {
	const longestFunction = 1 << 20
	return func(yield func(uint64, *arch.Inst) bool) {
		code := n.ELF.BytesAt(span.Start)
		var inst arch.Inst
		for at := uint64(0); at < min(span.End-span.Start, uint64(len(code)), longestFunction); at += uint64(inst.Len) {
			n.CPU.Decode(code[at:], span.Start+at, &inst)
			if !yield(span.Start+at, &inst) {
				return
			}
		}
	}
}
