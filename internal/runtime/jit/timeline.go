package jit

import (
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/stack"
)

// No JIT has announced this many functions without most of them having been replaced.
const maxFunctions = 4 << 20

// A function is one announced piece of code.
type function struct {
	description
	addr, size uint64 // where it was first put, which its table refers to
	timeline   *timeline
	listedAt   uint64 // when it was found on a list for debuggers
}

// A description is what an announcement says of a function. Offsets are from the function's start.
type description interface {
	symbols(offset uint64) []stack.Symbol
	instructions() []byte // nil if they are only in the process
	// frames returns the function's call frame information, if it has any, and where that takes it to start.
	frames() (fde cfi.FDE, start uint64, ok bool)
}

// placed is a function at some time. The zero value is none.
type placed struct {
	*function
	start uint64
}

// A timeline is the functions of one source. A range's own addresses are offsets into its function.
type timeline struct {
	codemap.Map[*function]
	timed   bool   // the source says when things happened
	latest  uint64 // the last such time
	changes int
	// recent is the code that appeared in the update at recentAt.
	recent   codemap.Map[struct{}]
	recentAt uint64
}

func (t *timeline) codes() *timeline { return t }

func (t *timeline) full() bool { return t.changes >= maxFunctions }

func (t *timeline) newRange(d description, addr, size uint64) codemap.Range[*function] {
	t.changes++
	return codemap.Range[*function]{Start: addr, End: addr + size, Bias: addr, Code: &function{description: d, addr: addr, size: size, timeline: t}}
}

// appear adds code that came at some time between since and now. If it replaces other code, neither
// is known to have been there meanwhile. If not, it counts from ifFresh on.
func (t *timeline) appear(r codemap.Range[*function], since, now, ifFresh uint64) {
	if t.recentAt != now {
		t.recent, t.recentAt = codemap.Map[struct{}]{}, now
	}
	// Code that we hear of together with its successor was there at no time that can be told.
	if t.recent.Remove(r.Start, r.End, 0) {
		since = 0
	}
	t.recent.Add(codemap.Range[struct{}]{Start: r.Start, End: r.End}, 0)
	if t.Remove(r.Start, r.End, since) {
		t.Add(r, now)
	} else {
		t.Add(r, ifFresh)
	}
}
