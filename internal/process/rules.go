package process

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/exidx"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// fileRules is the unwind.RuleSource of an ELF file. It asks each source of rules in the order of
// how far it is trusted, and reads a source only once those before it have had no answer.
type fileRules struct {
	cpu      arch.CPU
	file     *elf.File
	compiled func() vm.Compiled // gives nil if no runtime has tables in the file
	// Each gives nil if the file has no such table.
	tables   []func() *cfi.Table
	index    *exidx.Table
	analysis *flow.Analyzer
	fromSP   *flow.Analyzer              // for second opinions, since a sleeper's frame pointer may be unknown
	fallback func(stack.PC) *unwind.Rule // made once, since every rule from a table has it
}

func newFileRules(cpu arch.CPU, file *elf.File, bareMetal bool, compiled func() vm.Compiled, tables ...func() *cfi.Table) *fileRules {
	module := flow.ELF(file, tables...)
	module.BareMetal = bareMetal
	r := &fileRules{cpu: cpu, file: file, compiled: compiled, tables: tables, index: exidx.Of(file), analysis: flow.New(cpu, file, module)}
	module.PreferSP = true
	r.fromSP, r.fallback = flow.New(cpu, file, module), r.secondOpinion
	return r
}

var notACall = &unwind.Rule{NoCall: true}

func (r *fileRules) Rule(pc stack.PC) *unwind.Rule {
	if rule := r.cpu.Planted(r.file, pc.Addr()); rule != nil {
		return rule
	}
	rule := r.described(pc)
	if pc.IsReturn() && !rule.Planted && !r.cpu.FollowsCall(r.file, pc.Addr()) {
		return notACall
	}
	return rule
}

func (r *fileRules) described(pc stack.PC) *unwind.Rule {
	if compiled := r.compiled(); compiled != nil {
		if rule := compiled.Rule(pc); rule != nil {
			return rule
		}
	}
	if fde, ok := r.findFDE(pc.Lookup()); ok {
		if rule := fde.Rule(pc.Lookup()); rule != nil {
			return r.checked(&fde, rule, pc)
		}
	}
	// A return address that follows no call is about to be refused, so it is not worth analysing.
	if !pc.IsReturn() || r.cpu.FollowsCall(r.file, pc.Addr()) {
		if entry := r.index.Rule(pc.Lookup()); entry != nil {
			return r.analysis.AmendIndex(pc, entry)
		}
		if rule := r.analysis.Rule(pc); rule != nil {
			return rule
		}
	}
	return r.cpu.ChainGuess()
}

// checked returns a table's rule, unless there is reason to know better.
func (r *fileRules) checked(fde *cfi.FDE, rule *unwind.Rule, pc stack.PC) *unwind.Rule {
	rule.Fallback = r.fallback
	if corrector, ok := r.cpu.(arch.Corrector); ok {
		if corrected := corrector.Correct(r.file, pc, rule); corrected != nil {
			return corrected
		}
	}
	if amended := r.analysis.Amend(pc, rule); amended != rule {
		return amended
	}
	// Assembly often has an entry that describes none of its pushes.
	if fde.IsEmpty() && rule.CFA == r.cpu.Layout().AtEntry.CFA && rule.End == 0 {
		found := r.analysis.InFunction(fde.Start, fde.End, pc)
		if found == nil {
			found = r.analysis.ToReturn(pc)
		}
		if found != nil && (found.CFA != rule.CFA || found.Return != rule.Return) {
			return found
		}
	}
	return rule
}

// secondOpinion is asked when a table has led to no real caller.
func (r *fileRules) secondOpinion(pc stack.PC) (rule *unwind.Rule) {
	_ = mapped.Guard(func() { rule = r.fromSP.Rule(pc) }) // a file that is cut short has no opinion
	return rule
}

func (r *fileRules) findFDE(addr uint64) (cfi.FDE, bool) {
	for _, load := range r.tables {
		if table := load(); table != nil {
			if fde, ok := table.Find(addr); ok {
				return fde, true
			}
		}
	}
	return cfi.FDE{}, false
}

// functionStart returns where the function that holds addr begins, if anything says.
func (r *fileRules) functionStart(addr uint64) (uint64, bool) {
	if start, ok := r.compiledStart(addr); ok {
		return start, true
	}
	if fde, ok := r.findFDE(addr); ok {
		return fde.Start, true
	}
	return r.analysis.FunctionStart(addr)
}

func (r *fileRules) compiledStart(addr uint64) (uint64, bool) {
	if compiled := r.compiled(); compiled != nil {
		return compiled.FunctionStart(addr)
	}
	return 0, false
}

// HasTable reports whether the module's call frame information covers one of its addresses.
func (m *Module) HasTable(addr uint64) (found bool) {
	m.guard(func() {
		if _, ok := m.rules.compiledStart(addr); ok {
			return
		}
		_, found = m.rules.findFDE(addr)
		found = found || m.rules.index.Rule(addr) != nil
	})
	return found
}

// opaqueRules is the unwind.RuleSource of code whose bytes we do not have.
type opaqueRules struct{ rule *unwind.Rule }

func (r opaqueRules) Rule(stack.PC) *unwind.Rule { return r.rule }
