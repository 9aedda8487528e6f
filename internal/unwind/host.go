package unwind

import (
	"slices"

	"github.com/truestack-dev/truestack/stack"
)

// A Host knows the frames that a native frame stands for, as an interpreter's loop does. It is asked once
// the native walk is over, innermost frame first. Hosts are compared, so one should be a pointer.
type Host interface {
	// AppendFrames appends them, innermost first. It may give one ViaGuess, and the walker sets every
	// other via. A reason other than 0 ends the stack after the frames that were appended.
	AppendFrames(frames []stack.Location, native *Cursor, site *Site) ([]stack.Location, stack.End)
}

// A Site is a native frame that has a host.
type Site struct {
	// SP and CallerSP bound the part of the stack that the frame takes.
	SP, CallerSP uint64
	// Inner and Outer count the walk's other sites with the same host.
	Inner, Outer int
	// ReachesRoot says that the native walk is complete, so Outer leaves none out.
	ReachesRoot bool
	// Caller is the next native frame. The host may change its kind.
	Caller *stack.Location
	// IsReplaced is for the host to set, if the frames that it gives say all that this one would.
	// Only the raw view then shows it, or the glue in its module.
	IsReplaced bool
	// AsyncEnd is for the host to set, if this frame runs a task whose awaiters it has given.
	AsyncEnd stack.End
}

// The tokens of native frames in a stack that has a replaced one.
const (
	// TokenReplaced is that frame's. What was inlined into it runs for the frames that replace it, but
	// would stand above them, so it is left out.
	TokenReplaced uint64 = 1<<63 + iota
	// TokenCallsReplaced is that of its caller, in the same module.
	TokenCallsReplaced
	// TokenInInterpreter is that of the module's other frames.
	TokenInInterpreter
)

// A hostedFrame is what the cursor was at a site.
type hostedFrame struct {
	Site
	host    Host
	index   int // in the native trace
	regs    Registers
	dropped RegSet
}

// noteSite is called once the step out of the cursor's frame has succeeded.
func (w *Walker) noteSite(host Host, index int) {
	frame := hostedFrame{host: host, index: index, regs: w.cursor.regs, dropped: w.cursor.dropped}
	frame.SP, _ = w.cursor.regs.Get(w.cpu.SP)
	frame.CallerSP, _ = w.caller.Get(w.cpu.SP)
	for i := range slices.Backward(w.sites) {
		if w.sites[i].host == host {
			frame.Inner = w.sites[i].Inner + 1
			break
		}
	}
	w.sites = append(w.sites, frame)
}

// insertHosted puts the frames that each site stands for before it, as its callees.
func (w *Walker) insertHosted(trace *stack.Trace) {
	w.countOuterSites(trace.End == stack.EndComplete)
	w.native = append(w.native[:0], trace.Locations...)
	trace.Locations = trace.Locations[:0]
	w.interpreters = w.interpreters[:0]
	next := 0
	for i := range w.sites {
		site := &w.sites[i]
		trace.Locations = append(trace.Locations, w.native[next:site.index]...)
		next = site.index + 1
		if end := w.appendSite(trace, site); end != 0 {
			trace.End = end
			next = len(w.native)
			break
		}
	}
	trace.Locations = append(trace.Locations, w.native[next:]...)
	if len(trace.Locations) > MaxFrames {
		trace.Locations = trace.Locations[:MaxFrames]
		trace.End = stack.EndDepthLimit
	}
	for i := range trace.Locations {
		switch l := &trace.Locations[i]; {
		case l.Token != 0 || !slices.Contains(w.interpreters, l.Module):
		case i > 0 && trace.Locations[i-1].Token == TokenReplaced:
			l.Token = TokenCallsReplaced
		default:
			l.Token = TokenInInterpreter
		}
	}
}

func (w *Walker) countOuterSites(reachesRoot bool) {
	for i := range slices.Backward(w.sites) {
		site := &w.sites[i]
		site.ReachesRoot = reachesRoot
		for j := i + 1; j < len(w.sites); j++ {
			if w.sites[j].host == site.host {
				site.Outer = w.sites[j].Outer + 1
				break
			}
		}
	}
}

func (w *Walker) appendSite(trace *stack.Trace, site *hostedFrame) stack.End {
	native := w.native[site.index]
	w.cursor.regs = site.regs
	w.cursor.dropped = site.dropped
	w.cursor.bias = native.Bias
	site.Caller = &w.native[site.index+1]
	first := len(trace.Locations)
	locations, end := site.host.AppendFrames(trace.Locations, &w.cursor, &site.Site)
	for i := first; i < len(locations); i++ {
		if locations[i].Suspended { // the step to it is not one of the stack's
			locations[i].Via = stack.ViaRuntime
			continue
		}
		if locations[i].Via != stack.ViaGuess {
			locations[i].Via = native.Via
		}
		native.Via = stack.ViaRuntime
	}
	native.AsyncEnd = site.AsyncEnd
	if site.IsReplaced {
		native.Kind = stack.KindTrampoline
		native.Token = TokenReplaced
		if !slices.Contains(w.interpreters, native.Module) {
			w.interpreters = append(w.interpreters, native.Module)
		}
	}
	// With frames missing between, the native one is not the caller of the last.
	if end == 0 || len(locations) == first {
		locations = append(locations, native)
	}
	trace.Locations = locations
	return end
}
