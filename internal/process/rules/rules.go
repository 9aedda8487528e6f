// Package rules finds the unwind rule for each address of an ELF file.
package rules

import (
	"sync"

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

// File is the unwind.RuleSource of an ELF file. It asks each source of rules in the order of
// how far it is trusted, and reads a source only once those before it have had no answer. Its methods read the
// file, so they need a mapped.Guard. They are safe for concurrent use.
type File struct {
	mu sync.Mutex // the sources of rules fill caches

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

// New returns the rules of a file. Compiled and each of the tables are asked again and again.
func New(cpu arch.CPU, file *elf.File, bareMetal bool, compiled func() vm.Compiled, tables ...func() *cfi.Table) *File {
	module := flow.ELF(file, tables...)
	module.BareMetal = bareMetal
	r := &File{cpu: cpu, file: file, compiled: compiled, tables: tables, index: exidx.Of(file), analysis: flow.New(cpu, file, module)}
	module.PreferSP = true
	r.fromSP = flow.New(cpu, file, module)
	r.fallback = r.secondOpinion
	return r
}

// Rule implements unwind.RuleSource.
func (r *File) Rule(pc stack.PC) *unwind.Rule {
	r.mu.Lock()
	defer r.mu.Unlock()
	if rule := r.cpu.Planted(r.file, pc.Addr()); rule != nil {
		return rule
	}
	rule := r.described(pc)
	if pc.IsReturn() && !rule.Planted && !r.cpu.FollowsCall(r.file, pc.Addr()) {
		return unwind.NotACall
	}
	return rule
}

func (r *File) described(pc stack.PC) *unwind.Rule {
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
func (r *File) checked(fde *cfi.FDE, rule *unwind.Rule, pc stack.PC) *unwind.Rule {
	if rule.Fallback == nil { // or else another walker may be reading it
		rule.Fallback = r.fallback
	}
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
func (r *File) secondOpinion(pc stack.PC) (rule *unwind.Rule) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = mapped.Guard(func() { rule = r.fromSP.Rule(pc) }) // a file that is cut short has no opinion
	return rule
}

func (r *File) findFDE(addr uint64) (cfi.FDE, bool) {
	for _, load := range r.tables {
		if table := load(); table != nil {
			if fde, ok := table.Find(addr); ok {
				return fde, true
			}
		}
	}
	return cfi.FDE{}, false
}

// FunctionStart returns where the function that holds addr begins, if anything says.
func (r *File) FunctionStart(addr uint64) (uint64, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if start, ok := r.compiledStart(addr); ok {
		return start, true
	}
	if fde, ok := r.findFDE(addr); ok {
		return fde.Start, true
	}
	return r.analysis.FunctionStart(addr)
}

func (r *File) compiledStart(addr uint64) (uint64, bool) {
	if compiled := r.compiled(); compiled != nil {
		return compiled.FunctionStart(addr)
	}
	return 0, false
}

// HasTable reports whether call frame information, and not a runtime's own table, covers an address.
func (r *File) HasTable(addr uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, ok := r.compiledStart(addr); ok {
		return false
	}
	_, found := r.findFDE(addr)
	return found || r.index.Rule(addr) != nil
}
