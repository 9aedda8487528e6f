package process

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/runtime/golang"
	"github.com/truestack-dev/truestack/stack"
	"github.com/truestack-dev/truestack/unwind"
)

// fileRules is the unwind.RuleSource of an ELF file. It asks each source of rules in the order of
// how far it is trusted, and reads a source only once those before it have had no answer.
type fileRules struct {
	cpu    arch.CPU
	file   *elf.File
	goCode *golang.Binary // nil if there is none
	// Each gives nil if the file has no such table.
	tables []func() *cfi.Table
}

var (
	notACall = &unwind.Rule{NoCall: true}
	root     = &unwind.Rule{End: stack.EndComplete}
)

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
	if r.goCode != nil {
		if rule := r.goCode.Rule(pc); rule != nil {
			return rule
		}
	}
	if fde, ok := r.findFDE(pc.Lookup()); ok {
		if rule := fde.Rule(pc.Lookup()); rule != nil {
			return rule
		}
	}
	if pc.Lookup() == r.file.Entry {
		return root
	}
	return r.cpu.ChainGuess()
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
	if r.goCode != nil {
		if f, ok := r.goCode.Table.FuncAt(addr); ok {
			return f.Entry, true
		}
	}
	fde, ok := r.findFDE(addr)
	return fde.Start, ok
}

// opaqueRules is the unwind.RuleSource of code whose bytes we do not have.
type opaqueRules struct{ rule *unwind.Rule }

func (r opaqueRules) Rule(stack.PC) *unwind.Rule { return r.rule }
