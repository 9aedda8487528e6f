package python

import (
	"strings"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// A qualifier finds the qualified names that code lacks before 3.11. Functions have them, but no frame leads to its
// function, so they are sought among all that its module holds.
type qualifier struct {
	// qualified goes by a place in the source, and so holds whatever becomes of the objects.
	qualified  map[vm.Function]string
	searchedAt map[uint64]uint64 // by a module's globals
}

func newQualifier() qualifier {
	return qualifier{qualified: map[vm.Function]string{}, searchedAt: map[uint64]uint64{}}
}

// qualify returns the bare name if it finds no better.
func (i *interpreter) qualify(f vm.Function, globals uint64) string {
	// Generated code has the same file, line and name in every class that it is made for.
	isGenerated := strings.HasPrefix(f.File, "<") && !strings.HasPrefix(f.File, "<frozen ")
	if isGenerated || f.Name == "<module>" {
		return f.Name
	}
	if _, isKnown := i.qualified[f]; !isKnown && i.searchedAt[globals] <= i.sampledAt() {
		i.searchedAt[globals] = clock.Now()
		pages := plan.NewPages(i.ReaderAt)
		defer pages.Release()
		s := search{objects: objects{fields: i.layout, Memory: vm.Memory{ReaderAt: pages}}, functions: i.functions, globals: globals, seen: map[uint64]bool{}}
		s.visitDict(globals, 0)
	}
	if name, isKnown := i.qualified[f]; isKnown {
		return name
	}
	return f.Name
}

// A search notes the names of the functions of one module.
type search struct {
	objects
	*functions
	globals uint64
	seen    map[uint64]bool
}

func (s *search) isNew(object uint64, depth int) bool {
	const mostObjects, deepest = 1 << 14, 12
	if object == 0 || s.seen[object] || len(s.seen) >= mostObjects || depth > deepest {
		return false
	}
	s.seen[object] = true
	return true
}

func (s *search) visitDict(dict uint64, depth int) {
	for _, value := range s.dict(dict) {
		s.visit(value, depth+1)
	}
}

// visit follows classes, and what decorators keep a function in.
func (s *search) visit(object uint64, depth int) {
	if !s.isNew(object, depth) {
		return
	}
	l := s.fields
	if s.flagsOfType(object)&makesTypes != 0 {
		if s.word(object, l.typeFlags)&isHeapType != 0 {
			s.visitDict(s.word(object, l.typeDict), depth)
		}
		return
	}
	firstField := l.objectType + word
	switch s.nameOfType(object) {
	case "function":
		if s.word(object, l.functionGlobals) == s.globals {
			s.noteFunction(object, depth)
		}
		for _, cell := range s.tuple(s.word(object, l.functionClosure)) {
			s.visit(s.word(cell, firstField), depth+1)
		}
	case "staticmethod", "classmethod":
		s.visit(s.word(object, firstField), depth+1)
	case "property":
		for accessor := range int64(3) {
			s.visit(s.word(object, firstField+accessor*word), depth+1)
		}
	case "module":
	default:
		for _, value := range s.attributes(object) {
			if s.nameOfType(value) == "function" {
				s.visit(value, depth+1)
			}
		}
	}
}

func (s *search) noteFunction(function uint64, depth int) {
	code := s.word(function, s.fields.functionCode)
	name, qualified := s.str(s.word(code, s.fields.codeName)), s.str(s.word(function, s.fields.functionName))
	// A wrapper is given the name of what it wraps.
	if (qualified == name || strings.HasSuffix(qualified, "."+name)) && s.attribute(function, "__wrapped__") == 0 {
		s.noteCode(code, strings.TrimSuffix(qualified, name), depth)
	}
}

// noteCode takes what stands before the name of some code, and goes on to the code that is defined in it.
func (s *search) noteCode(code uint64, scope string, depth int) {
	l := s.fields
	data, ok := s.peek(code, int(l.codeEnd))
	if !ok || !l.isAlive(data) || !s.isNew(code, depth) {
		return
	}
	h, constants := l.headerOf(data), wordAt(data, l.codeConstants)
	f := vm.Function{Name: s.str(h.name), File: s.str(h.file), StartLine: int(h.firstLine)}
	qualified := scope + f.Name
	switch known, isKnown := s.qualified[f]; {
	case !isKnown:
		s.qualified[f] = qualified
		s.weight += 3*len(qualified) + len(f.File)
	case known != qualified: // they share a line
		s.qualified[f] = f.Name
	}
	isComprehension := strings.HasPrefix(f.Name, "<") && f.Name != "<lambda>"
	if h.flags&isFunction != 0 && !isComprehension {
		qualified += ".<locals>"
	}
	for _, constant := range s.tuple(constants) {
		if s.typeOf(constant) == h.kind {
			s.noteCode(constant, qualified+".", depth+1)
		}
	}
}

// sampledAt is the present where no snapshot is being walked.
func (i *interpreter) sampledAt() uint64 {
	if i.target.Sampled == nil {
		return clock.Now()
	}
	return i.target.Sampled.Time
}
