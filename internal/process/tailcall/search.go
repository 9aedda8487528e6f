package tailcall

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/symbols/symtab"
)

// A chain is what is proven of the tail calls between a caller and its callee.
type chain struct {
	jumps []place // the end of each, in the order in which they ran
	// isLost says that others lie after so many of those.
	isLost    bool
	lostAfter int
}

// A search follows all the jumps from the function that was called, up to the callee.
type search struct {
	*Finder
	callee, caller place

	steps []*step
	seen  map[*function]bool
}

// A step is a call or a jump, with the functions that it may enter.
type step struct {
	from *function // nil for the call
	end  uint64
	name string      // by which the loader has bound it, if it has
	to   []*function // none if that is not known
	// arrives says that it can lead to the callee by jumps that are known, and mayArrive by any.
	arrives, mayArrive bool
}

func (s *search) run() chain {
	called, isFixed := s.caller.file.calledBefore(s.caller.addr)
	if !isFixed || s.isPlainCall(called) {
		return chain{}
	}
	call := &step{name: called.Name, to: s.resolve(s.caller.file, called)}
	s.explore(call)
	s.markArrivals()
	entered := s.pastStubs(call.to)
	switch {
	case slices.ContainsFunc(entered, s.isCallee) || len(entered) == 0:
		return chain{}
	case !call.arrives:
		hasLeft := func(f *function) bool { return s.isShown(f.file) && len(f.exits) > 0 }
		return chain{isLost: slices.ContainsFunc(entered, hasLeft)}
	}
	first, isWhole := s.firstSteps(call)
	found := chain{jumps: jumpsOf(first), isLost: !isWhole}
	found.lostAfter = len(found.jumps)
	if !isWhole {
		found.jumps = append(found.jumps, jumpsOf(s.lastSteps(first))...)
	}
	if slices.ContainsFunc(found.jumps, func(p place) bool { return !s.isShown(p.file) || !p.file.hasLine(p.addr-1) }) {
		return chain{isLost: true}
	}
	if len(found.jumps) > 0 && slices.ContainsFunc(s.steps, s.mayBeInterposed) {
		return chain{isLost: true}
	}
	return found
}

// mayBeInterposed reports a step by a name that two files define. Only the loader knows which it took.
func (s *search) mayBeInterposed(st *step) bool {
	if st.name == "" || !st.arrives {
		return false
	}
	isShared, isKnown := s.sharedNames[st.name]
	if !isKnown {
		isShared = st.to[0].file.AnotherExports(st.name)
		s.sharedNames[st.name] = isShared
	}
	return isShared
}

// isPlainCall spares most pairs the reading of any symbol.
func (s *search) isPlainCall(called symtab.Binding) bool {
	start, ok := s.callee.file.FunctionStart(s.callee.addr)
	return ok && s.callee.file == s.caller.file && called.Own == start
}

func (s *search) isCallee(f *function) bool { return f.file == s.callee.file && f.holds(s.callee.addr) }

// isShown leaves out a file that the stack does not show to be in the process.
func (s *search) isShown(f *file) bool { return f == s.callee.file || f == s.caller.file }

// resolve returns several functions for a name that has several versions.
func (s *search) resolve(from *file, to symtab.Binding) []*function {
	if to.IsChosen && !from.isCLibrary() {
		return nil
	}
	if to.Name == "" {
		return from.functionsAt(to.Own)
	}
	for _, f := range append([]*file{s.callee.file, from}, s.libraries...) {
		entries, isChosen := f.exported(to.Name)
		if isChosen && !f.isCLibrary() {
			return nil
		}
		if len(entries) > 0 {
			return f.functionsAt(entries...)
		}
	}
	return nil
}

func (s *search) explore(call *step) {
	const mostFunctions, mostSteps = 256, 1024
	s.seen = map[*function]bool{}
	s.steps = []*step{call}
	for i := 0; i < len(s.steps); i++ {
		if len(s.seen) > mostFunctions || len(s.steps) > mostSteps {
			s.steps[i].to = nil
		}
		for _, f := range s.steps[i].to {
			if s.seen[f] || s.isCallee(f) {
				continue
			}
			s.seen[f] = true
			for _, e := range f.readExits() {
				next := &step{from: f, end: e.end, name: e.to.Name}
				if e.isFixed {
					next.to = s.resolve(f.file, e.to)
				}
				s.steps = append(s.steps, next)
			}
		}
	}
}

func (s *search) markArrivals() {
	arrives, mayArrive := map[*function]bool{}, map[*function]bool{}
	for changed := true; changed; {
		changed = false
		for _, st := range slices.Backward(s.steps) {
			before := [2]bool{st.arrives, st.mayArrive}
			st.arrives = slices.ContainsFunc(st.to, func(f *function) bool { return arrives[f] || s.isCallee(f) })
			st.mayArrive = st.arrives || len(st.to) == 0 || slices.ContainsFunc(st.to, func(f *function) bool { return mayArrive[f] })
			arrives[st.from] = arrives[st.from] || st.arrives
			mayArrive[st.from] = mayArrive[st.from] || st.mayArrive
			changed = changed || before != [2]bool{st.arrives, st.mayArrive}
		}
	}
}

func (s *search) stepsThat(holds func(*step) bool) (found []*step) {
	for _, st := range s.steps {
		if st.mayArrive && holds(st) {
			found = append(found, st)
		}
	}
	return found
}

func (s *search) pastStubs(functions []*function) []*function {
	if len(functions) != 1 || !functions[0].isStub || s.isCallee(functions[0]) {
		return functions
	}
	return s.resolve(functions[0].file, functions[0].exits[0].to)
}

// firstSteps returns those with which every way starts, and whether they are the only way.
func (s *search) firstSteps(call *step) (steps []*step, isWhole bool) {
	for last := call; !slices.ContainsFunc(last.to, s.isCallee); {
		next := s.stepsThat(func(st *step) bool { return slices.Contains(last.to, st.from) })
		if len(next) != 1 || slices.Contains(steps, next[0]) {
			return steps, false
		}
		last = next[0]
		steps = append(steps, last)
	}
	return steps, true
}

// lastSteps returns those with which every way ends.
func (s *search) lastSteps(first []*step) (steps []*step) {
	if len(s.stepsThat(func(st *step) bool { return len(st.to) == 0 })) > 0 {
		return nil // it may have led anywhere
	}
	for isReached := s.isCallee; ; {
		previous := s.stepsThat(func(st *step) bool { return slices.ContainsFunc(st.to, isReached) })
		if len(previous) != 1 || previous[0].from == nil || slices.Contains(first, previous[0]) || slices.Contains(steps, previous[0]) {
			return steps
		}
		steps = slices.Insert(steps, 0, previous[0])
		isReached = func(f *function) bool { return f == previous[0].from }
	}
}

func jumpsOf(steps []*step) (jumps []place) {
	for _, st := range steps {
		if !st.from.isStub {
			jumps = append(jumps, place{st.from.file, st.end})
		}
	}
	return jumps
}
