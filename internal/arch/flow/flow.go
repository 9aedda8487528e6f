// Package flow finds unwind rules by following a function's instructions, for any CPU.
//
// It tracks which registers and stack slots hold what the caller left in them, or addresses in the
// frame. From a function's entry that gives the rule at each instruction that it reaches. Code that
// no direct jump leads to (cases of a switch, exception handlers, functions with no symbol) is
// tried in each state that it could start in, and the code has to bear one out: by returning
// properly, by joining known code, or by refuting the others. The last resort is to run from the
// pc to a return. Where none of that is sure, the rule is a guess or there is none.
//
// Code that a runtime generates is run on the same machine, by [Generated].
package flow

import (
	"slices"
	"sort"
	"sync"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// An Extent is a stretch of code.
type Extent struct {
	Start, End uint64
	Kind       ExtentKind
	indexed    bool // it was cut from a larger gap by an index
}

// An ExtentKind says what is known of an extent.
type ExtentKind uint8

// The kinds of extent.
const (
	Gap       ExtentKind = iota // whatever lies between the extents that are known
	Function                    // one function, which starts with its entry
	Part                        // a piece of one function, which may start with a frame built
	Described                   // either of those two, as an unwind table's entry is
	entered                     // a gap that starts with the entry of a function
)

func (e Extent) contains(addr uint64) bool { return e.Start <= addr && addr < e.End }

// bounded reports whether all of the extent belongs to one function.
func (e Extent) bounded() bool { return e.Kind != Gap && e.Kind != entered }

// A Module is what is known of some code besides its bytes. Every field may be left out.
type Module struct {
	// Entry is where a process starts, with no caller.
	Entry uint64
	// Extent returns the extent that holds an address.
	Extent func(addr uint64) Extent
	// NeverReturns reports whether a word that code calls through holds a function that never returns.
	NeverReturns func(slot uint64) bool
	// Data returns where the data that lies among the instructions at an address ends, or 0.
	Data func(addr uint64) (end uint64)
	// BareMetal says that the code runs with no kernel above it, and so may handle interrupts.
	BareMetal bool
	// Convention replaces the CPU's.
	Convention *arch.Convention
	// PreferSP makes rules start from the stack pointer wherever they can, frame pointer or not.
	PreferSP bool
	// PreferFP makes them start from the frame pointer wherever that points into the frame.
	PreferFP bool
}

// An Analyzer finds the rules of one module, whose bytes must not change. It does nothing until it
// is asked, and is safe for concurrent use. Its rules are shared and must not be changed.
type Analyzer struct {
	machine
	cpu    arch.CPU
	text   arch.Text
	module Module
	// Each is nil unless the CPU is one.
	farCaller arch.FarCaller
	switcher  arch.Switcher

	mu       sync.Mutex
	data     []byte // the run of bytes last decoded from
	dataAt   uint64
	roots    map[stack.PC]bool
	indexes  map[uint64]*index
	tables   map[Extent]table
	ahead    map[stack.PC]*unwind.Rule
	callees  map[uint64]callee
	handlers map[uint64]bool
	frames   map[shape]*frame
	cached   int // rows in tables
}

// A frame is a shape with its rule, which is nil for the zero shape.
type frame struct {
	shape
	rule *unwind.Rule
}

const (
	maxCachedRows = 1 << 17
	// A gap up to this size is analysed whole, which spares reading the rest of the module.
	smallGap = 4096
)

// New returns an analyzer of text.
func New(cpu arch.CPU, text arch.Text, module Module) *Analyzer {
	convention := cpu.Convention()
	if module.Convention != nil {
		convention = *module.Convention
	}
	a := &Analyzer{machine: newMachine(cpu.Layout(), convention), cpu: cpu, text: text, module: module}
	a.preferSP, a.preferFP = module.PreferSP, module.PreferFP
	a.farCaller, _ = cpu.(arch.FarCaller)
	a.switcher, _ = cpu.(arch.Switcher)
	return a
}

// Unaligned returns an analyzer of a JIT's code, which keeps the stack aligned only when it calls native code.
func Unaligned(cpu arch.CPU, text arch.Text) *Analyzer {
	convention := cpu.Convention()
	convention.CallAlignment = 0
	return New(cpu, text, Module{Convention: &convention})
}

// Rule returns the rule at pc by whatever means it takes, or nil.
func (a *Analyzer) Rule(pc stack.PC) *unwind.Rule {
	defer a.lock()()
	if rule := a.cpu.Idiom(a.text, pc); rule != nil {
		return rule
	}
	if a.isRoot(pc) {
		return root
	}
	addr := pc.Lookup()
	extent := a.regionAt(addr)
	if !extent.contains(addr) {
		return nil
	}
	if a.handlesInterrupt(extent, pc) {
		return a.toResume(pc)
	}
	var best *unwind.Rule
	settles := func(rule *unwind.Rule) bool {
		sure := rule != nil && rule.Via != stack.ViaGuess
		if sure || best == nil {
			best = rule
		}
		return sure
	}
	_ = extent.Kind != Part && settles(a.tableOf(extent).at(addr)) ||
		extent.Kind != Function && settles(a.fromParent(extent, addr)) ||
		settles(a.toReturn(pc))
	return best
}

// InFunction returns the rule at pc in the function that is entered at start and ends at end, or
// nil. It is never a guess.
func (a *Analyzer) InFunction(start, end uint64, pc stack.PC) *unwind.Rule {
	defer a.lock()()
	return a.tableOf(Extent{Start: start, End: end, Kind: Function}).at(pc.Lookup())
}

// ToReturn returns the rule at pc from only the code that runs after it, or nil.
func (a *Analyzer) ToReturn(pc stack.PC) *unwind.Rule {
	defer a.lock()()
	return a.toReturn(pc)
}

// FunctionStart returns where the function that holds addr seems to begin.
func (a *Analyzer) FunctionStart(addr uint64) (uint64, bool) {
	defer a.lock()()
	if a.isRoot(stack.ExactPC(addr)) || a.isRoot(stack.ReturnAddress(addr+1)) {
		return a.module.Entry, true
	}
	t := a.tableOf(a.regionAt(addr))
	i := sort.Search(len(t.entries), func(i int) bool { return t.entries[i] > addr })
	if i == 0 || t.at(addr) == nil {
		return 0, false
	}
	return t.entries[i-1], true
}

func (a *Analyzer) lock() (unlock func()) {
	a.mu.Lock()
	if a.tables == nil || a.cached+len(a.callees)+len(a.frames)+len(a.ahead)+len(a.handlers) > maxCachedRows {
		a.tables, a.callees, a.frames, a.cached = map[Extent]table{}, map[uint64]callee{}, map[shape]*frame{}, 0
		a.ahead, a.handlers = map[stack.PC]*unwind.Rule{}, map[uint64]bool{}
	}
	if a.indexes == nil {
		a.indexes = map[uint64]*index{}
	}
	return a.mu.Unlock
}

func (a *Analyzer) extentAt(addr uint64) Extent {
	data, start := a.text.Loaded(addr)
	extent := Extent{Start: start, End: start + uint64(len(data))}
	if a.module.Extent == nil || len(data) == 0 {
		return extent
	}
	known := a.module.Extent(addr)
	return Extent{Start: max(known.Start, extent.Start), End: min(known.End, extent.End), Kind: known.Kind}
}

// regionAt returns the extent to analyse for addr.
func (a *Analyzer) regionAt(addr uint64) Extent {
	extent := a.extentAt(addr)
	if extent.Kind == Gap && extent.contains(addr) && extent.End-extent.Start > smallGap {
		return a.indexAt(addr).narrow(extent, addr)
	}
	return extent
}

// fromParent is for a part that the compiler moved out of its function, which jumps to it.
func (a *Analyzer) fromParent(extent Extent, addr uint64) *unwind.Rule {
	const maxParents = 4
	jumps := a.indexAt(addr).jumpsUpTo(addr)
	var found *unwind.Rule
	var tried []Extent
	for i := len(jumps) - 1; i >= 0 && jumps[i].to >= extent.Start && len(tried) < maxParents; i-- {
		if found != nil && jumps[i].to != jumps[i+1].to {
			break
		}
		if extent.contains(jumps[i].from) {
			continue
		}
		parent := a.regionAt(jumps[i].from)
		if parent.Kind == Part || slices.Contains(tried, parent) {
			continue
		}
		tried = append(tried, parent)
		switch rule := a.tableOf(parent).at(addr); {
		case found == nil:
			found = rule
		case rule != nil && rule.CFA != found.CFA:
			return nil
		}
	}
	return found
}

// startsFunction reports whether addr is known to be the entry of a function.
func (a *Analyzer) startsFunction(addr uint64) bool {
	extent := a.extentAt(addr)
	return extent.Kind == Function && extent.Start == addr
}

// endsCode reports whether a function or a part of one is known to end at addr. A call that ends
// there does not return.
func (a *Analyzer) endsCode(addr uint64) bool {
	extent := a.extentAt(addr - 1)
	return extent.End == addr
}

// afterPadding returns the first instruction from addr on that does something, and whether that
// looks like the start of a function: it has been aligned, and builds a frame at once.
func (a *Analyzer) afterPadding(addr uint64) (next uint64, startsFrame bool) {
	const longestPadding = 64
	var inst arch.Inst
	for next = addr; next < addr+longestPadding; next += uint64(inst.Len) {
		a.decode(next, &inst)
		if !inst.Padding {
			break
		}
	}
	return next, next != addr && slices.ContainsFunc(inst.Effects(), func(e arch.Effect) bool {
		return e.Op == arch.Move && e.Dst == a.sp && e.Src == a.sp && e.Imm < 0
	})
}

func (a *Analyzer) decode(addr uint64, inst *arch.Inst) {
	if addr-a.dataAt >= uint64(len(a.data)) {
		a.data, a.dataAt = a.text.Loaded(addr)
		if len(a.data) == 0 {
			a.dataAt = addr
		}
	}
	if a.module.Data != nil && a.module.Data(addr) != 0 {
		inst.Reset()
		inst.Len, inst.Flow = int(a.module.Data(addr)-addr), arch.Invalid
		return
	}
	a.cpu.Decode(a.data[addr-a.dataAt:], addr, inst)
	if inst.Waits && a.module.BareMetal {
		inst.Flow = arch.Next
	}
	if inst.Indirect && a.farCaller != nil {
		if target, ok := a.farCaller.FarTarget(a.text, addr); ok {
			inst.Target, inst.Indirect = target, false
		}
	}
}

// cases returns where an instruction leads if it is a switch with its table after it.
func (a *Analyzer) cases(addr uint64, inst *arch.Inst) (targets []uint64, end uint64) {
	if a.switcher == nil || inst.Flow != arch.Call && !inst.Indirect {
		return nil, 0
	}
	return a.switcher.Cases(a.text, addr)
}

func (a *Analyzer) intern(sh *shape) *frame {
	f := a.frames[*sh]
	if f == nil {
		f = &frame{shape: *sh}
		if sh.cfa.how != nowhere {
			f.rule = a.rule(sh)
		}
		a.frames[*sh] = f
	}
	return f
}
