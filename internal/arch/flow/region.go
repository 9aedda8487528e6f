package flow

import (
	"cmp"
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const (
	// maxSteps bounds the work on one function. The largest interpreters' loops take a third of it.
	maxSteps       = 400_000
	maxAssumptions = 6
)

// A table is the rules of one stretch of code, and of the parts elsewhere that it jumps to.
type table struct {
	rows    []row
	entries []uint64 // of the functions, in order
}

type row struct {
	start, end uint64
	rule       *unwind.Rule
}

func (t table) at(addr uint64) *unwind.Rule {
	if i := sort.Search(len(t.rows), func(i int) bool { return t.rows[i].end > addr }); i < len(t.rows) && t.rows[i].start <= addr {
		return t.rows[i].rule
	}
	return nil
}

// A function is what has been found from one entry point.
type function struct {
	start, end uint64
	returns    bool
	// assumptions are the states in which code that no direct jump leads to may start: the cases
	// of a switch have that of its jump, and the handlers of exceptions that of a call.
	assumptions []*state
}

// A survey covers an extent with functions.
type survey struct {
	explorer
	functions []*function
	frameEnds map[uint64]uint64 // by prologue: where the last instruction in its frame ends
	// Where the extent may hold several functions, the assumptions that have a frame are kept by
	// their prologue, and a gap takes those of the last frame before it.
	byPrologue   map[uint64][]*state
	lastPrologue uint64
}

// tableOf analyses an extent once.
func (a *Analyzer) tableOf(extent Extent) table {
	if t, ok := a.tables[extent]; ok {
		return t
	}
	s := survey{explorer: explorer{Analyzer: a, extent: extent, budget: maxSteps, stepAt: map[uint64]int32{}}}
	s.data = map[uint64]bool{}
	s.blocks, s.frameEnds, s.byPrologue = map[uint64]*block{}, map[uint64]uint64{}, map[uint64][]*state{}
	if extent.Kind == Function || extent.Kind == entered {
		s.try(extent.Start, a.atEntry(), true)
		if !s.refuted {
			s.adopt(s.begin(extent.Start))
		}
		s.undo()
	}
	if extent.Kind != Function || len(s.functions) > 0 {
		s.fillGaps(s.prove)
		// Each case that is found can bring earlier ones within its function.
		for found := -1; found != s.settled; {
			found = s.settled
			s.fillGaps(s.eliminate)
		}
		s.fillGaps(s.guessEntry)
	}
	t := s.table()
	a.tables[extent] = t
	a.cached += len(t.rows) + 1
	return t
}

func (s *survey) begin(addr uint64) *function {
	f := &function{start: addr, end: addr}
	if s.extent.Kind == Function {
		f.end = s.extent.End
	}
	i := sort.Search(len(s.functions), func(i int) bool { return s.functions[i].start > addr })
	s.functions = slices.Insert(s.functions, i, f)
	return f
}

// adopt keeps the trial as part of f.
func (s *survey) adopt(f *function) {
	for _, st := range s.steps[s.settled:] {
		if s.extent.contains(st.addr) {
			end := st.addr + uint64(st.length)
			f.end, s.frameEnds[st.prologue] = max(f.end, end), max(s.frameEnds[st.prologue], end)
		}
	}
	f.returns = f.returns || s.confirmed
	for _, site := range s.callSites {
		site.afterCall = true
	}
	for _, assumed := range slices.Concat(s.switches, s.callSites) {
		if s.extent.bounded() || assumed.prologue == 0 {
			f.assumptions = s.withAssumption(f.assumptions, assumed)
		} else {
			s.byPrologue[assumed.prologue] = s.withAssumption(s.byPrologue[assumed.prologue], assumed)
		}
	}
	s.keep()
}

func (s *survey) withAssumption(list []*state, assumed *state) []*state {
	if len(list) >= maxAssumptions || slices.ContainsFunc(list, func(old *state) bool {
		// A lower stack pointer in the same frame is that of a call with arguments on the stack.
		return s.sameFrame(old, assumed) ||
			assumed.afterCall && old.prologue == assumed.prologue && (old.afterCall || old.regs[s.sp].off >= assumed.regs[s.sp].off)
	}) {
		return list
	}
	return append(list, assumed)
}

func (s *survey) assumptions(f *function) []*state {
	return slices.Concat(s.byPrologue[s.lastPrologue], f.assumptions)
}

// before returns the last function that starts at or before addr, or an empty one.
func (s *survey) before(addr uint64) *function {
	if i := sort.Search(len(s.functions), func(i int) bool { return s.functions[i].start > addr }); i > 0 {
		return s.functions[i-1]
	}
	return &function{}
}

// fillGaps offers fill each run of instructions that nothing has reached yet.
func (s *survey) fillGaps(fill func(addr uint64)) {
	var inst arch.Inst
	s.lastPrologue = 0
	for addr, offer := s.extent.Start, true; s.extent.contains(addr) && s.budget > 0; {
		if i, ok := s.stepAt[addr]; ok {
			addr, offer = addr+uint64(s.steps[i].length), true
			s.lastPrologue = cmp.Or(s.steps[i].prologue, s.lastPrologue)
			continue
		}
		if s.data[addr] {
			addr++
			continue
		}
		s.budget--
		s.decode(addr, &inst)
		if offer && !inst.Padding && inst.Flow != arch.Stop && inst.Flow != arch.Invalid {
			fill(addr)
			s.undo()
			offer = false
			continue
		}
		offer = offer || !inst.Flow.FallsThrough() || inst.Flow == arch.Call && s.calleeOf(&inst).outcome == neverReturns
		addr += uint64(inst.Len)
	}
}

// prove keeps an assumption that the code bears out.
func (s *survey) prove(addr uint64) {
	f := s.before(addr)
	for _, assumed := range s.assumptions(f) {
		s.try(addr, assumed, false)
		if !s.refuted && s.confirmed {
			s.adopt(f)
			return
		}
	}
	s.try(addr, s.atEntry(), false)
	if !s.refuted && (s.confirmed || s.calls && s.extent.Kind != Function) {
		if addr >= f.end {
			f = s.begin(addr)
		}
		s.adopt(f)
	}
}

// eliminate is for code within a function that never returns or joins the rest: it keeps the one
// assumption that the code does not refute.
func (s *survey) eliminate(addr uint64) {
	f := s.before(addr)
	var survivor *state
	for _, assumed := range s.assumptions(f) {
		s.undo()
		if !s.extent.bounded() && !s.inReach(f, assumed, addr) {
			continue
		}
		s.try(addr, assumed, false)
		if s.refuted {
			continue
		}
		if survivor != nil {
			return
		}
		survivor = assumed
	}
	if survivor != nil {
		s.try(addr, survivor, false)
		if !s.refuted {
			s.adopt(f)
		}
	}
}

// inReach reports whether addr can only belong to the function that an assumption comes from.
func (s *survey) inReach(f *function, assumed *state, addr uint64) bool {
	start, end := assumed.prologue, s.frameEnds[assumed.prologue]
	if start == 0 {
		start, end = f.start, f.end
	}
	// Handlers of exceptions come last, with no padding before them. Cases can be anywhere.
	if addr <= start || addr > end && (assumed.afterCall || assumed.prologue == 0) {
		return false
	}
	if addr >= end {
		s.try(addr, s.atEntry(), false)
		if !s.refuted || !f.returns {
			return false
		}
	}
	s.undo()
	// Among the parts that compilers move out of functions, neighbours are strangers.
	return !slices.ContainsFunc(s.indexAt(addr).jumpsInto(start+1, max(end, addr+1)), func(j jump) bool {
		_, ours := s.stepAt[j.to]
		return !ours && (j.from < start || j.from >= end)
	})
}

// guessEntry takes what is left between functions to be more of them.
func (s *survey) guessEntry(addr uint64) {
	if addr < s.before(addr).end {
		return
	}
	s.guess = true
	s.try(addr, s.atEntry(), false)
	if !s.refuted {
		s.keep()
	}
}

// governed returns the frame at a step that the CPU passes even if it skips those before it.
func (s *survey) governed(governor, st step) *frame {
	var inst arch.Inst
	predicator, ok := s.cpu.(arch.Predicator)
	// A call's rule is also that of its return address, which is reached only if it ran.
	s.decode(st.addr, &inst)
	if !ok || st.frame.shape == governor.frame.shape || inst.Flow == arch.Call {
		return st.frame
	}
	return &frame{rule: predicator.Either(s.text, governor.addr, st.frame.rule, governor.frame.rule)}
}

func (s *survey) table() table {
	slices.SortFunc(s.steps, func(a, b step) int { return cmp.Compare(a.addr, b.addr) })
	var t []row
	var governor step
	for _, st := range s.steps {
		if st.addr-governor.addr < uint64(governor.governs) {
			st.frame = s.governed(governor, st)
		} else if st.governs != 0 {
			governor = st
		}
		end := st.addr + uint64(st.length)
		if n := len(t) - 1; n >= 0 && t[n].end >= st.addr {
			if t[n].rule == st.frame.rule {
				t[n].end = max(t[n].end, end)
				continue
			}
			t[n].end = st.addr
		}
		t = append(t, row{st.addr, end, st.frame.rule})
	}
	entries := make([]uint64, len(s.functions))
	for i, f := range s.functions {
		entries[i] = f.start
	}
	return table{slices.Clone(t), entries}
}
