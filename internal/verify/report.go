package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/stack"
)

// A Report is the result of a run. Its JSON form is the command's output.
type Report struct {
	Unwinder string `json:"unwinder"`
	Counts
	Threads int `json:"threads"`
	// TableFaults is the number of instructions at which a table was found wrong, whatever came of it.
	TableFaults int       `json:"table_faults"`
	TailCalls   TailCalls `json:"tail_calls"`
	// Modules counts by the module of the instruction, and Via by how its caller was found.
	Modules map[string]*Counts `json:"modules"`
	Via     map[string]*Counts `json:"via"`
	// WrongAt lists every instruction that is to blame for a wrong stack.
	WrongAt []*Finding `json:"wrong_at"`
	// RepairedAt lists where a table is wrong but the stack was right, thanks to analysis.
	RepairedAt []*Finding `json:"repaired_at"`
	// FlaggedAt and UnjudgedAt list the commonest places of those verdicts.
	FlaggedAt  []*Finding `json:"flagged_at"`
	UnjudgedAt []*Finding `json:"unjudged_at"`

	cpu      arch.CPU
	findings map[findingKey]*Finding
	hasTable map[place]bool
}

// Counts are instructions by verdict.
type Counts struct {
	Steps int64 `json:"steps"`
	// Exact stacks are equal to the calls that ran, down to the root.
	Exact int64 `json:"exact"`
	// Consistent ones are equal to the calls that were seen, and go on to a root through older
	// frames that every other walk and every later return agrees with.
	Consistent int64 `json:"consistent"`
	// Flagged ones are right up to where they say that they are cut or guessed.
	Flagged int64 `json:"flagged"`
	// Unjudged ones differ beyond a switch of stacks or a rewritten return address.
	Unjudged int64 `json:"unjudged"`
	// Wrong ones differ and do not say so.
	Wrong int64 `json:"wrong"`
}

func (c *Counts) count(v verdict, n int64) {
	c.Steps += n
	*[...]*int64{&c.Exact, &c.Consistent, &c.Flagged, &c.Unjudged, &c.Wrong}[v] += n
}

// A Frame is one physical frame.
type Frame struct {
	PC       string `json:"pc"`
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Module   string `json:"module,omitempty"`
	Address  string `json:"address,omitempty"` // the module's own, as a disassembler shows it
	Via      string `json:"via,omitempty"`
}

// A Finding is one instruction from which a step went astray, with the first stack that showed it.
type Finding struct {
	Frame
	Instruction  string    `json:"instruction,omitempty"`
	Count        int64     `json:"count"`
	TableAtFault bool      `json:"table_at_fault"`
	End          stack.End `json:"end"`
	Walked       []Frame   `json:"walked"`
	Actual       []Frame   `json:"actual,omitempty"`
	// Differs is the index of the first frame that is not as it should be.
	Differs int `json:"differs_at"`

	first   observation
	outcome outcome
	blamed  int
}

// An outcome is the verdict on one walk.
type outcome struct {
	verdict verdict
	at      int        // the first location that was not found right
	truth   []stack.PC // the callers, if the walk differs from them
	// blameFirst says that the step which failed has worked from other instructions, so the fault
	// lies in the registers that the first step restored.
	blameFirst bool
	isTailCall bool // the frames on the stack are right, but not one that was recovered
}

// A place is an address of a module's own.
type place struct {
	module *stack.Module
	pc     stack.PC
}

type findingKey struct {
	place
	verdict verdict
}

// A Described module can say whether its unwind tables cover an address.
type Described interface {
	HasTable(addr uint64) bool
}

func newReport(cpu arch.CPU, options Options) *Report {
	r := &Report{
		Unwinder: "truestack", Modules: map[string]*Counts{}, Via: map[string]*Counts{},
		WrongAt: []*Finding{}, RepairedAt: []*Finding{}, FlaggedAt: []*Finding{}, UnjudgedAt: []*Finding{},
		cpu: cpu, findings: map[findingKey]*Finding{}, hasTable: map[place]bool{},
	}
	if options.FramePointer {
		r.Unwinder, r.hasTable = "frame-pointer", nil
	}
	return r
}

func countsOf(table map[string]*Counts, key string) *Counts {
	if table[key] == nil {
		table[key] = &Counts{}
	}
	return table[key]
}

func (r *Report) add(o *observation, result outcome, n int64) {
	locations := o.trace.Locations
	module, via := "[unknown]", "none"
	if locations[0].Module != nil {
		module = locations[0].Module.Path
	}
	if len(locations) > 1 {
		via = locations[1].Via.String()
	} else if o.trace.End == stack.EndComplete {
		via = "root"
	}
	r.count(result.verdict, n)
	countsOf(r.Modules, module).count(result.verdict, n)
	countsOf(r.Via, via).count(result.verdict, n)

	if result.verdict != exact && result.verdict != consistent {
		blamed := min(result.at, len(locations)) - 1
		if result.blameFirst && result.verdict != flagged {
			blamed = 0
		}
		r.note(o, result, blamed, n)
		return
	}
	for i := 1; i < len(locations); i++ {
		if via := locations[i].Via; (via == stack.ViaAnalysis || via == stack.ViaFramePointer) && r.described(&locations[i-1]) {
			r.note(o, outcome{verdict: exact, at: i}, i-1, n)
		}
	}
}

func (r *Report) described(l *stack.Location) bool {
	if l.Module == nil || r.hasTable == nil {
		return false
	}
	key := place{l.Module, l.ModulePC()}
	has, ok := r.hasTable[key]
	if module, canSay := l.Module.Symbols.(Described); canSay && !ok {
		has = module.HasTable(key.pc.Lookup())
		r.hasTable[key] = has
	}
	return has
}

func (r *Report) note(o *observation, result outcome, blamed int, n int64) {
	l := &o.trace.Locations[blamed]
	key := findingKey{place{l.Module, l.ModulePC()}, result.verdict}
	f := r.findings[key]
	if f == nil {
		f = &Finding{first: o.clone(), outcome: result, blamed: blamed}
		r.findings[key] = f
	}
	f.Count += n
}

func (r *Report) finish() {
	const maxListed = 20
	lists := [...]*[]*Finding{exact: &r.RepairedAt, flagged: &r.FlaggedAt, unjudged: &r.UnjudgedAt, wrong: &r.WrongAt}
	for key, f := range r.findings {
		*lists[key.verdict] = append(*lists[key.verdict], f)
	}
	for v, list := range lists {
		if list == nil {
			continue
		}
		slices.SortFunc(*list, func(a, b *Finding) int {
			return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.location().PC.Addr(), b.location().PC.Addr()))
		})
		for _, f := range *list {
			f.TableAtFault = r.described(f.location()) && f.followedOnlyTables()
			if f.TableAtFault {
				r.TableFaults++
			}
		}
		if verdict(v) == flagged || verdict(v) == unjudged {
			*list = (*list)[:min(len(*list), maxListed)]
		}
		for _, f := range *list {
			r.describe(f)
		}
	}
}

func (f *Finding) location() *stack.Location { return &f.first.trace.Locations[f.blamed] }

func (r *Report) describe(f *Finding) {
	locations := f.first.trace.Locations
	f.Frame, f.End, f.Differs = frameOf(f.location()), f.first.trace.End, f.outcome.at
	f.Via = ""
	if f.blamed+1 < len(locations) {
		f.Via = locations[f.blamed+1].Via.String()
	}
	f.Instruction = "call in progress"
	if f.blamed == 0 {
		f.Instruction = r.cpu.Disassemble(f.first.code[:], f.location().ModulePC().Addr())
	}
	for i := range locations {
		f.Walked = append(f.Walked, frameOf(&locations[i]))
	}
	if f.outcome.verdict == wrong || f.outcome.verdict == unjudged {
		f.Actual = []Frame{f.Walked[0]}
		for _, pc := range f.outcome.truth {
			location, _ := f.first.locate(pc)
			f.Actual = append(f.Actual, frameOf(&location))
		}
		for i := range f.Actual {
			f.Actual[i].Via = ""
		}
	}
}

// followedOnlyTables reports whether nothing but the table can have led the walk astray.
func (f *Finding) followedOnlyTables() bool {
	switch v := f.outcome.verdict; {
	case v == exact:
		return true
	case f.outcome.isTailCall, v == unjudged, v == flagged && f.first.trace.End != stack.EndBadAddress:
		return false
	}
	steps := f.first.trace.Locations[1:min(f.outcome.at+1, len(f.first.trace.Locations))]
	return !slices.ContainsFunc(steps, func(l stack.Location) bool { return l.Via > stack.ViaTable })
}

func frameOf(l *stack.Location) Frame {
	frame := Frame{PC: fmt.Sprintf("%#x", l.PC.Addr()), Via: l.Via.String()}
	if l.Module != nil {
		frame.Module, frame.Address = l.Module.Path, fmt.Sprintf("%#x", l.ModulePC().Addr())
	}
	if symbols := l.Symbols(); len(symbols) > 0 {
		physical := symbols[len(symbols)-1]
		frame.Function, frame.File, frame.Line = physical.Function, physical.File, physical.Line
	}
	return frame
}
