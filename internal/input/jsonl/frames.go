package jsonl

import (
	"errors"
	"strconv"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

type frame struct {
	PC, Offset             address
	Function, File, Module string
	Line, Column           int
	BuildID                string `json:"build_id"`
	Kind                   stack.Kind
	Via                    stack.Via
	Inlined, Guessed, Glue bool
	Hidden, Async          bool
	TailCall               bool `json:"tail_call"`
	LostTailCalls          bool `json:"lost_tail_calls"`
	Generated              *stack.Position
}

type address uint64

func (a *address) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 0, 64)
	*a = address(value)
	return err
}

// A stackReader joins logical frames, innermost first, into a profile's locations.
type stackReader struct {
	profile   *profile.Profile
	modules   map[[2]string]*stack.Module
	files     map[string]string // one copy of each name
	positions map[stack.Position]*stack.Position
	locations profile.NamedLocations

	path     []int32
	previous frame
	open     profile.Location // the one being read, unless it has no symbols
}

func newStackReader(p *profile.Profile) stackReader {
	return stackReader{profile: p, modules: map[[2]string]*stack.Module{}, files: map[string]string{}, positions: map[stack.Position]*stack.Position{}}
}

func (r *stackReader) start() { r.path, r.open.Symbols = r.path[:0], r.open.Symbols[:0] }

func (r *stackReader) add(f *frame) error {
	const maxInlined = 1 << 16
	switch {
	case len(r.open.Symbols) == 0:
		r.begin(f, true)
	case !r.previous.Inlined || r.previous.PC != f.PC || f.Guessed || f.Async || f.LostTailCalls:
		r.finish()
		// No call comes before the address of a signal's trampoline, nor before that of what it interrupted.
		r.begin(f, f.Via == stack.ViaRegisters || f.Kind == stack.KindSignal || r.previous.Kind == stack.KindSignal)
	case len(r.open.Symbols) == maxInlined:
		return errors.New("it has over 65,536 calls inlined in one another")
	}
	wrapper := f.Kind == stack.KindTrampoline
	if !wrapper {
		r.open.Kind = f.Kind
	}
	r.open.Symbols = append(r.open.Symbols, stack.Symbol{
		Function: f.Function, File: f.File, Line: f.Line, Column: f.Column, Wrapper: wrapper, Glue: f.Glue,
		Hidden: f.Hidden, Generated: r.sharedPosition(f.Generated),
	})
	r.previous = *f
	return nil
}

// begin takes the innermost logical frame of a physical one.
func (r *stackReader) begin(f *frame, exact bool) {
	l := stack.Location{Kind: f.Kind, Via: f.Via, Async: f.Async, TailCall: f.TailCall, LostTailCalls: f.LostTailCalls}
	addr := f.PC
	marks.SetGuessed(&l, f.Guessed)
	if f.Module != "" {
		name := [2]string{f.Module, f.BuildID}
		if r.modules[name] == nil {
			r.modules[name] = &stack.Module{Path: f.Module, BuildID: f.BuildID}
		}
		l.Module = r.modules[name]
		addr = f.Offset
	}
	l.PC = stack.ReturnAddress(uint64(addr))
	if exact {
		l.PC = stack.ExactPC(uint64(addr))
	}
	r.open.Location = l
}

// finish ends the open location, and returns the stack so far.
func (r *stackReader) finish() []int32 {
	open := &r.open
	if len(open.Symbols) == 0 {
		return r.path
	}
	index, isNew := r.locations.Intern(r.profile, open)
	if isNew {
		symbols := r.profile.Locations[index].Symbols
		for i := range symbols {
			symbols[i].File = r.shared(symbols[i].File)
		}
	}
	r.path = append(r.path, index)
	open.Symbols = open.Symbols[:0]
	return r.path
}

func (r *stackReader) shared(file string) string {
	if known, ok := r.files[file]; ok {
		return known
	}
	r.files[file] = file
	return file
}

// sharedPosition lets equal symbols compare equal.
func (r *stackReader) sharedPosition(p *stack.Position) *stack.Position {
	if p == nil {
		return nil
	}
	if r.positions[*p] == nil {
		r.positions[*p] = p
	}
	return r.positions[*p]
}
