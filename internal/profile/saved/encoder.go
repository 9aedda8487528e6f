package saved

import (
	"bufio"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/truestack-dev/truestack/internal/profile/hashindex"
	"github.com/truestack-dev/truestack/stack"
)

// An Encoder streams the fields of a profile. Repeated fields may be interleaved, so each string goes
// out when it is first needed. Its writer keeps the first error for Flush.
type Encoder struct {
	Respelled Spellings

	out         *bufio.Writer
	strings     map[string]uint64
	stringCount uint64
}

// NewEncoder starts a profile.
func NewEncoder(out *bufio.Writer) *Encoder {
	e := ContinueEncoder(out, 0)
	e.newString("") // the format wants it first
	return e
}

// ContinueEncoder adds to a profile that has so many strings of its own, which must be written first.
func ContinueEncoder(out *bufio.Writer, strings int) *Encoder {
	return &Encoder{Respelled: Spellings{}, out: out, strings: map[string]uint64{"": 0}, stringCount: uint64(strings)}
}

// Emit writes a message as a field of the profile.
func (e *Encoder) Emit(field int, m Message) {
	_, _ = e.out.Write(Message(e.out.AvailableBuffer()).Nested(field, m))
}

// EmitNumber writes a number as a field of the profile, unless it is zero.
func (e *Encoder) EmitNumber(field int, value uint64) {
	_, _ = e.out.Write(Message(e.out.AvailableBuffer()).Number(field, value))
}

// EmitFunction writes a symbol's function.
func (e *Encoder) EmitFunction(id uint64, s *stack.Symbol) {
	e.Emit(ProfileFunction, make(Message, 0, 64).Number(FunctionID, id).
		Number(FunctionName, e.nameID(s.Function)).Number(FunctionLinkage, e.nameID(s.Linkage)).
		Number(FunctionFile, e.StringID(s.File)).Number(FunctionStartLine, uint64(s.StartLine)))
}

// StringID returns the same index for equal strings.
func (e *Encoder) StringID(s string) uint64 {
	id, ok := e.strings[s]
	if !ok {
		id = e.newString(s)
		e.strings[s] = id
	}
	return id
}

// nameID does not look for an equal string: a new function's names are nearly always new too.
func (e *Encoder) nameID(name string) uint64 {
	if name == "" {
		return 0
	}
	return e.newString(name)
}

func (e *Encoder) newString(s string) uint64 {
	field := protowire.AppendTag(e.out.AvailableBuffer(), ProfileString, protowire.BytesType)
	_, _ = e.out.Write(protowire.AppendString(field, e.Respelled.Spell(s)))
	e.stringCount++
	return e.stringCount - 1
}

// Functions numbers distinct functions from 1.
type Functions struct {
	Symbols []*stack.Symbol // the first of each
	index   hashindex.Index
}

// Add returns the ID of a symbol's function.
func (t *Functions) Add(s *stack.Symbol) (id uint64, isNew bool) {
	f := functionOf(s)
	hash := hashindex.Of(f)
	number, found := t.index.Find(hash, func(i int32) bool { return functionOf(t.Symbols[i]) == f })
	if !found {
		number = t.index.Add(hash)
		t.Symbols = append(t.Symbols, s)
	}
	return uint64(number) + 1, !found
}

type function struct {
	name, linkage, file   string
	startLine             int
	wrapper, glue, hidden bool
}

func functionOf(s *stack.Symbol) function {
	return function{s.Function, s.Linkage, s.File, s.StartLine, s.Wrapper, s.Glue, s.Hidden}
}
