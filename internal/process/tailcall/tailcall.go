// Package tailcall recovers the frames that have left a stack by tail calls.
//
// A caller's instruction says which function it has called. If the callee is another, jumps lie between
// the two. A jump is shown if every way from the one function to the other passes it, and DWARF gives its line.
//
// The jumps are read from the instructions, since Rust and old compilers list no call sites, and clang leaves
// some out. DWARF's call sites tell a switch from a tail call through a register.
package tailcall

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A Finder remembers the functions that it has read. Their modules must stay open.
type Finder struct {
	files map[*stack.Module]*file // nil for code that is in none
	// libraries are where a name is sought that neither the caller's file nor the callee's defines.
	libraries []*file
	chains    map[[2]place]chain // by callee and caller
	// sharedNames says of a name whether several files define it.
	sharedNames map[string]bool
}

type place struct {
	file *file
	addr uint64
}

// NewFinder returns one that knows no file yet.
func NewFinder() *Finder {
	return &Finder{files: map[*stack.Module]*file{}, chains: map[[2]place]chain{}, sharedNames: map[string]bool{}}
}

// Know tells of a module before any pair in it is asked about.
func (f *Finder) Know(module *stack.Module) { f.fileOf(module) }

func (f *Finder) fileOf(module *stack.Module) *file {
	const mostLibraries = 16 // a stack's roots come first, and so the C library does
	found, isKnown := f.files[module]
	if isKnown || module == nil {
		return found
	}
	if m, isFile := objfile.ModuleOf(module); isFile && m.IsNamed() {
		found = newFile(m)
		if len(f.libraries) < mostLibraries {
			f.libraries = append(f.libraries, found)
		}
	}
	f.files[module] = found
	return found
}

// Between returns the frames between a callee and its caller, innermost first. It also reports whether
// tail calls that nothing proves lie between the last of those and the caller.
func (f *Finder) Between(callee, caller *stack.Location) (frames []stack.Location, lost bool) {
	if !isNative(callee) || !isNative(caller) || !caller.PC.IsReturn() || caller.Via == stack.ViaGuess {
		return nil, false
	}
	inner, outer := f.fileOf(callee.Module), f.fileOf(caller.Module)
	if inner == nil || outer == nil || !inner.hasDWARF() && !outer.hasDWARF() {
		return nil, false
	}
	pair := [2]place{{inner, callee.ModulePC().Lookup()}, {outer, caller.ModulePC().Addr()}}
	found, isKnown := f.chains[pair]
	if !isKnown {
		s := search{Finder: f, callee: pair[0], caller: pair[1]}
		_ = mapped.Guard(func() { found = s.run() }) // naming tells of a file that has shrunk
		f.remember(pair, found)
	}
	for i, jump := range slices.Backward(found.jumps) {
		beside := callee
		if jump.file != inner {
			beside = caller
		}
		frames = append(frames, stack.Location{
			Module: beside.Module, PC: stack.ReturnAddress(jump.addr + beside.Bias), Bias: beside.Bias, Token: tokenBeside(beside),
			Via: stack.ViaAnalysis, TailCall: true, LostTailCalls: found.isLost && i == found.lostAfter-1,
		})
	}
	return frames, found.isLost && found.lostAfter == 0
}

func (f *Finder) remember(pair [2]place, found chain) {
	const mostPairs = 1 << 16
	if len(f.chains) == mostPairs {
		clear(f.chains)
	}
	f.chains[pair] = found
}

func isNative(l *stack.Location) bool {
	return l.Kind == stack.KindNative || l.Token == unwind.TokenReplaced
}

// tokenBeside lets an interpreter's glue be hidden as that in its other frames is.
func tokenBeside(l *stack.Location) uint64 {
	if l.Token >= unwind.TokenReplaced {
		return unwind.TokenInInterpreter
	}
	return 0
}
