// Package logical gives a profile's filtered stacks as lists of numbers. A profile has millions of
// frames but few distinct ones, so an output can do its string work once for each of those.
package logical

import (
	"path"
	"slices"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/hashindex"
	"github.com/truestack-dev/truestack/stack"
)

// A FrameID numbers a distinct logical frame: one symbol of one location.
type FrameID int32

// A Call is a frame in a stack.
type Call struct {
	Frame   FrameID
	Guessed bool // frames may be missing between this frame and its callee
	Async   bool // it awaits its callee
}

// ReachesLimit reports whether a limit on depth cuts a whole stack, or has cut it when it was saved. A limit of 0 is none.
func ReachesLimit(calls []Call, end stack.End, limit int) bool {
	return limit > 0 && (len(calls) > limit || len(calls) == limit && end == stack.EndDepthLimit)
}

// IsExact is [stack.Stack.Exact] for calls.
func IsExact(calls []Call, end stack.End) bool {
	return end == stack.EndComplete && !slices.ContainsFunc(calls, func(c Call) bool { return c.Guessed })
}

// Stacks applies one filter to the stacks of one profile.
type Stacks struct {
	profile   *profile.Profile
	first     []FrameID  // by location: its innermost frame; one more entry ends the last location
	sources   []source   // by frame
	traits    []traits   // by frame
	functions []FrameID  // the first frame of each
	described []Function // the first keptFunctions
	filter    stack.Filter

	calls  []Call
	frames []stack.Frame // stand-ins only
	one    [1]stack.Frame
}

// A Function is what frames at different lines have in common.
type Function struct {
	Name    string // that of [stack.Frame.Name]
	File    string
	Line    int // where it is declared
	Module  *stack.Module
	Kind    stack.Kind
	Inlined bool
	Marker  bool // it is no function, but a mark such as that of a guess
}

func functionOf(f *stack.Frame) Function {
	return Function{Name: f.Name(), File: f.File, Line: f.StartLine, Module: f.Module, Kind: f.Kind, Inlined: f.Inlined}
}

type source struct {
	location, function, line int32
	kind                     stack.Kind
	asyncEnd                 stack.End
}

type traits uint16

const (
	guessed traits = 1 << iota
	skipped
	hidden
	bottom
	outOfView     // in some positions at least
	revealsCaller // the view shows its caller, though it hides others of that kind
	glue
	unknown
	async
	absent   // it is not on the stack, and the view is not of awaiters
	endsTask // the view ends before it
	hiddenByLanguage
)

// descriptive are the traits that give the filter nothing to do.
const descriptive = glue | unknown | hiddenByLanguage

// New looks at each distinct frame once, in the order of memory, and asks the filter's predicates
// about it then.
func New(p *profile.Profile, filter stack.Filter) *Stacks {
	count := 0
	for i := range p.Locations {
		count += max(1, len(p.Locations[i].Symbols))
	}
	s := &Stacks{
		profile: p,
		first:   make([]FrameID, 1, len(p.Locations)+1),
		sources: make([]source, 0, count),
		traits:  make([]traits, 0, count),

		described: make([]Function, 0, min(count/3, keptFunctions)),
	}
	functions := hashindex.New(count)
	isAsync := filter.View == stack.ViewAsync
	viewHides := viewHider(filter.View)
	revealsTrampoline := trampolineRevealer(filter.View)
	var reveals []bool // by function
	var frames []stack.Frame
	for i := range p.Locations {
		frames = p.Locations[i].AppendFrames(frames[:0], p.Locations[i].Symbols)
		for j := range frames {
			frame := &frames[j]
			function := functionOf(frame)
			hash := hashindex.Of(function)
			number, found := functions.Find(hash, func(other int32) bool { return s.Describe(other) == function })
			if !found {
				number = functions.Add(hash)
				s.functions = append(s.functions, FrameID(len(s.sources)))
				reveals = append(reveals, revealsTrampoline(frame.Function))
				if number < keptFunctions {
					s.described = append(s.described, function)
				}
			}
			s.sources = append(s.sources, source{int32(i), number, int32(frame.Line), frame.Kind, frame.AsyncEnd})
			s.traits = append(s.traits, guessed.when(frame.Guessed)|outOfView.when(viewHides(frame))|
				async.when(frame.Async)|absent.when(frame.Suspended && !isAsync)|endsTask.when(frame.AsyncEnd != 0 && isAsync)|hiddenByLanguage.when(frame.Hidden)|
				revealsCaller.when(reveals[number])|glue.when(frame.Glue)|unknown.when(marks.IsUnknown(frame.Function))|
				skipped.when(holds(filter.Skip, frame))|hidden.when(holds(filter.Hide, frame))|bottom.when(holds(filter.Bottom, frame)))
		}
		s.first = append(s.first, FrameID(len(s.traits)))
	}
	has := func(trait traits) func(*stack.Frame) bool {
		return func(frame *stack.Frame) bool { return s.traits[idOf(frame)]&trait != 0 }
	}
	s.filter = filter
	s.filter.Skip, s.filter.Hide, s.filter.Bottom = has(skipped), has(hidden), has(bottom)
	return s
}

func (t traits) when(condition bool) traits {
	if condition {
		return t
	}
	return 0
}

func holds(predicate func(*stack.Frame) bool, frame *stack.Frame) bool {
	return predicate != nil && predicate(frame)
}

// viewHider learns which kinds a view hides by trying each as an ordinary caller.
func viewHider(view stack.View) func(*stack.Frame) bool {
	var known, hides [2 * 256]bool
	return func(frame *stack.Frame) bool {
		class := 2 * int(frame.Kind)
		if frame.Hidden {
			class++
		}
		if !known[class] {
			like := stack.Frame{Location: stack.Location{Kind: frame.Kind}, Symbol: stack.Symbol{Hidden: frame.Hidden}}
			known[class] = true
			hides[class] = stack.Filter{View: view}.Apply(stack.Stack{Frames: []stack.Frame{like, like}}).Depth() < 2
		}
		return hides[class]
	}
}

// trampolineRevealer learns whether a view shows the trampoline that has called a function by trying it.
func trampolineRevealer(view stack.View) func(function string) bool {
	pair := make([]stack.Frame, 2)
	return func(function string) bool {
		clear(pair)
		pair[0].Function = function
		pair[1].Kind = stack.KindTrampoline
		kept := stack.Filter{View: view}.Apply(stack.Stack{Frames: pair}).Frames
		return len(kept) > 0 && kept[len(kept)-1].Kind == stack.KindTrampoline
	}
}

// FrameCount returns the number of distinct frames, which are numbered from 0.
func (s *Stacks) FrameCount() int { return len(s.traits) }

// Frame returns a frame, which is valid until the next call of any method.
func (s *Stacks) Frame(id FrameID) *stack.Frame {
	location := s.sources[id].location
	l, depth := &s.profile.Locations[location], int(id-s.first[location])
	frame := &l.AppendFrames(s.one[:0], l.Symbols[depth:min(depth+1, len(l.Symbols))])[0]
	frame.Inlined = depth < len(l.Symbols)-1
	frame.Guessed = frame.Guessed && depth == 0
	return frame
}

// FunctionCount returns the number of distinct functions, which are numbered from 0.
func (s *Stacks) FunctionCount() int { return len(s.functions) }

// keptFunctions is more than most profiles have. The others are worked out each time, to save memory.
const keptFunctions = 1 << 16

// Describe returns a function.
func (s *Stacks) Describe(function int32) Function {
	if function < keptFunctions {
		return s.described[function]
	}
	return functionOf(s.Frame(s.functions[function]))
}

// Function returns the index of a frame's function.
func (s *Stacks) Function(id FrameID) int32 { return s.sources[id].function }

// IsUnknown reports whether a call is a runtime's frame whose name could not be read.
func (s *Stacks) IsUnknown(call Call) bool { return s.traits[call.Frame]&unknown != 0 }

// Line returns a frame's line in its function's file.
func (s *Stacks) Line(id FrameID) int32 { return s.sources[id].line }

// Stack returns what [profile.Profile.Stack] does, but root first. The calls are valid until the
// next call of Stack.
func (s *Stacks) Stack(id profile.StackID) ([]Call, stack.End) {
	calls := s.calls[:0]
	var all traits
	for node := id.Leaf; node != profile.NoNode; node = s.profile.Nodes[node].Caller {
		location := s.profile.Nodes[node].Location
		for frame := s.first[location]; frame < s.first[location+1]; frame++ {
			if s.traits[frame]&absent != 0 {
				continue
			}
			// A caller that is merely out of view is left out here, since the filter takes far longer.
			if s.traits[frame]&^descriptive == outOfView && len(calls) > 0 && s.traits[calls[len(calls)-1].Frame]&revealsCaller == 0 {
				continue
			}
			all |= s.traits[frame]
			calls = append(calls, Call{frame, s.traits[frame]&guessed != 0, s.traits[frame]&async != 0})
		}
	}
	s.calls = calls
	// Most stacks have nothing for the filter to act on.
	if all&^(guessed|async|revealsCaller|descriptive) != 0 || s.filter.MaxDepth > 0 && len(calls) > s.filter.MaxDepth {
		calls, id.End = s.apply(id.End)
	}
	slices.Reverse(calls)
	return calls, id.End
}

// standIn makes a frame stand for a call before the filter. The profile's own frames are never shown
// to that, so the token is free to say which call it is.
func (s *Stacks) standIn(frame *stack.Frame, call Call) {
	frame.Token = uint64(call.Frame)
	frame.Kind = s.sources[call.Frame].kind
	frame.Guessed = call.Guessed
	frame.Async = call.Async
	frame.AsyncEnd = s.sources[call.Frame].asyncEnd
	frame.Hidden = s.traits[call.Frame]&hiddenByLanguage != 0
	frame.Glue = s.traits[call.Frame]&glue != 0
}

func idOf(standIn *stack.Frame) FrameID { return FrameID(standIn.Token) }

// apply filters s.calls. Its stand-ins have only what a view goes by: a kind, and the name of a hidden one's callee.
func (s *Stacks) apply(end stack.End) ([]Call, stack.End) {
	s.frames = slices.Grow(s.frames[:0], len(s.calls))[:len(s.calls)]
	for i, call := range s.calls {
		s.standIn(&s.frames[i], call)
		if i > 0 && s.traits[call.Frame]&outOfView != 0 {
			s.frames[i-1].Function = s.Describe(s.Function(s.calls[i-1].Frame)).Name
		}
	}
	kept := s.filter.Apply(stack.Stack{Frames: s.frames, End: end})
	calls := s.calls[:len(kept.Frames)]
	for i := range calls {
		calls[i] = Call{idOf(&kept.Frames[i]), kept.Frames[i].Guessed, kept.Frames[i].Async}
	}
	return calls, kept.End
}

// ModuleName returns the last part of a module's path, or "" for no module.
func ModuleName(m *stack.Module) string {
	if m == nil {
		return ""
	}
	return path.Base(m.Path)
}
