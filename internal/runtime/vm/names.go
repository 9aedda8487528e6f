package vm

import (
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/stack"
)

// Names is the stack.SymbolSource of an interpreter's frames. It is keyed by what they say, not by an
// address in the target, so it outlives the process and no reuse can mislead it.
type Names struct {
	module    *stack.Module
	functions []Function
	ids       map[Function]FunctionID
}

// A Function is one of a language's own.
type Function struct {
	Name, File string
	StartLine  int
}

// A FunctionID numbers a function among the [Names] that gave it.
type FunctionID uint32

// UnknownFunction stands for any whose name could not be read.
const UnknownFunction FunctionID = 0

// NewNames takes the path of the frames' module, such as "[python]", and what people call the language.
func NewNames(path, language string) *Names {
	n := &Names{ids: map[Function]FunctionID{}}
	n.module = &stack.Module{Path: path, Symbols: n}
	n.Add(Function{Name: marks.Unknown(language)})
	return n
}

// Add returns the same ID for equal functions.
func (n *Names) Add(f Function) FunctionID {
	id, isKnown := n.ids[f]
	if !isKnown {
		id = FunctionID(len(n.functions))
		n.ids[f] = id
		n.functions = append(n.functions, f)
	}
	return id
}

// Locate returns a frame at a line of a function. The line is 0 if it is not known.
func (n *Names) Locate(id FunctionID, line int, kind stack.Kind) stack.Location {
	return stack.Location{Module: n.module, Token: uint64(id)<<32 | uint64(uint32(max(line, 0))), Kind: kind}
}

// Mark returns a frame that stands for an activity, such as collecting garbage, and so has only a name.
func (n *Names) Mark(name string, kind stack.Kind) stack.Location {
	return n.Locate(n.Add(Function{Name: name}), 0, kind)
}

// Symbols implements stack.SymbolSource.
func (n *Names) Symbols(_, token uint64) []stack.Symbol {
	if token>>32 >= uint64(len(n.functions)) {
		return nil
	}
	f := &n.functions[token>>32]
	return []stack.Symbol{{Function: f.Name, File: f.File, Line: int(uint32(token)), StartLine: f.StartLine}}
}
