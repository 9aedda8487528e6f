// Package source is the symbolizer's own form of a frame. It holds more than a [stack.Symbol], for
// the protocols of other tools, and spells a function's name only when asked to.
package source

import (
	"strings"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/stack"
)

// A Frame is one source call at an address.
type Frame struct {
	Function *Function // never nil, but it may have no name
	Start    uint64    // the entry of the function or inlined call, or 0
	dwarf.Position
}

// A Function is a function of the source. Its methods are not safe for concurrent use.
type Function struct {
	Spellings
	StartLine uint32
	Wrapper   bool

	detached bool            // Linkage and name are copies
	isSymbol bool            // Linkage comes from a symbol table
	declared *dwarf.Function // nil without debug data
	namesake *Function       // an earlier one with the same mangled name, or nil
}

// Spellings are the strings that describe a function. The unexported ones are filled on demand.
type Spellings struct {
	Linkage string // as the linker spells it; failing that, as the source does
	Short   string // as the source spells it, without its scopes

	name, signature, startFile string
}

// NewFunction describes a function from its symbol, its debug data, or both.
func NewFunction(symbol string, declared *dwarf.Function) *Function {
	f := &Function{declared: declared, isSymbol: symbol != ""}
	f.Linkage = symbol
	if declared != nil {
		f.Short, f.StartLine = declared.Name, declared.DeclLine
		if symbol == "" {
			f.Linkage = TrimSuffixes(declared.Linkage)
		}
		if f.Linkage == "" {
			f.Linkage = declared.Name
		}
	}
	f.Wrapper = isGlue(f.Linkage)
	return f
}

// Namesakes lets the functions with one mangled name demangle it once. Every unit that uses a C++
// template describes it again.
type Namesakes map[string]*Function

// Add returns f, which from now on shares its spellings with any earlier function of its name.
func (n Namesakes) Add(f *Function) *Function {
	if !IsMangled(f.Linkage) {
		return f
	}
	f.namesake = n[f.Linkage]
	if f.namesake == nil {
		n[f.Linkage] = f
	}
	return f
}

// FromSymbol describes a function whose name is already spelled out.
func FromSymbol(s stack.Symbol) *Function {
	f := &Function{StartLine: uint32(s.StartLine), Wrapper: s.Wrapper}
	f.Linkage = s.Linkage
	if f.Linkage == "" {
		f.Linkage = s.Function
	}
	f.Short, f.name, f.signature = s.Function, s.Function, f.Linkage
	return f
}

// isNameless holds for a function that never changes, and so can be shared.
func (f *Function) isNameless() bool { return f.Linkage == "" && f.declared == nil }

// Name returns the qualified name, without parameters.
func (f *Function) Name() string {
	switch {
	case f.name != "" || f.isNameless():
	case f.namesake != nil:
		f.name = f.namesake.Name()
	case IsMangled(f.Linkage):
		f.name = QualifiedName(f.Linkage)
	case f.isSymbol || f.Short == "" || f.declared == nil:
		f.name = f.Linkage
	default:
		f.name = f.declared.Qualified()
	}
	return f.name
}

// Signature returns the demangled name with its parameters, as LLVM's tools write it.
func (f *Function) Signature() string {
	switch {
	case f.signature != "" || f.isNameless():
	case f.namesake != nil:
		f.signature = f.namesake.Signature()
	default:
		f.signature = Signature(f.Linkage)
	}
	return f.signature
}

// StartFile returns the file that declares the function.
func (f *Function) StartFile() string {
	if f.startFile == "" && f.declared != nil {
		f.startFile = f.declared.DeclFile()
	}
	return f.startFile
}

// SpellingCount is how many strings describe a function.
const SpellingCount = 5

// All spells everything out, for storing.
func (f *Function) All() [SpellingCount]string {
	return [...]string{f.Linkage, f.Short, f.Name(), f.Signature(), f.StartFile()}
}

// Fields returns where the strings of [Function.All] belong, for loading.
func (s *Spellings) Fields() [SpellingCount]*string {
	return [...]*string{&s.Linkage, &s.Short, &s.name, &s.signature, &s.startFile}
}

// detach copies the names that may lie in the debug data, once for all the function's frames.
func (f *Function) detach() {
	if f.declared != nil && !f.detached {
		f.name, f.Linkage, f.detached = strings.Clone(f.Name()), strings.Clone(f.Linkage), true
	}
}

// Symbol converts a frame to the public model, which outlives the file. Set borrowed for a frame
// from an index, all of whose strings must be copied.
func (f *Frame) Symbol(borrowed bool) stack.Symbol {
	f.Function.detach()
	s := stack.Symbol{
		Function: f.Function.Name(), File: f.File, Line: int(f.Line), Column: int(f.Column),
		StartLine: int(f.Function.StartLine), Wrapper: f.Function.Wrapper,
	}
	// The last part of a qualified name only stands in for a linkage name.
	if linkage := f.Function.Linkage; linkage != s.Function && linkage != f.Function.Short {
		s.Linkage = linkage
	}
	if borrowed {
		s.Function, s.Linkage, s.File = strings.Clone(s.Function), strings.Clone(s.Linkage), strings.Clone(s.File)
	}
	return s
}
