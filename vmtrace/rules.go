package vmtrace

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A routine is the unwind.RuleSource of one Code. Its module's own addresses are those of the VM.
type routine struct {
	Code
	vm   *VM
	text arch.Bytes
}

var undescribed = &unwind.Rule{End: stack.EndNoRule}

func (r *routine) Rule(pc stack.PC) *unwind.Rule {
	cpu := r.vm.cpu
	if pc.IsReturn() {
		if !cpu.FollowsCall(r.text, pc.Addr()) {
			return unwind.NotACall
		}
		if t := r.vm.trampolineBefore(r.text, pc.Addr()); t != nil {
			return t.rule
		}
	}
	if layout := r.layoutAt(int(pc.Lookup() - r.Start)); layout.form != analyzed {
		return layout.rule(cpu.Layout(), r.Kind)
	}
	analyzer := flow.Unaligned(cpu, r.text)
	found := analyzer.InFunction(r.Start, r.Start+uint64(r.Size), pc)
	if found == nil {
		found = analyzer.ToReturn(pc)
	}
	if found == nil {
		found = undescribed
	}
	rule := *found
	rule.Kind = r.Kind
	return &rule
}

func (r *routine) layoutAt(offset int) Layout {
	for _, span := range r.Except {
		if span.From <= offset && offset < span.To {
			return span.Layout
		}
	}
	return r.Layout
}

// byOffset puts a source that names code by offset at an address.
type byOffset struct {
	source stack.SymbolSource
	start  uint64
}

func (b byOffset) Symbols(addr, token uint64) []stack.Symbol {
	return b.source.Symbols(addr-b.start, token)
}

// A trampoline is the unwind.RuleSource of every call to one target, in code that was never added.
type trampoline struct {
	rule *unwind.Rule
	code *unwind.Code
}

func (t *trampoline) Rule(pc stack.PC) *unwind.Rule {
	if !pc.IsReturn() {
		return undescribed
	}
	return t.rule
}

const longestCall = 8

var callLengths = []int{1, 2, 3, 4, 5, 6, 7, longestCall}

// trampolineBefore returns the trampoline whose call ends at addr, or nil.
func (vm *VM) trampolineBefore(text arch.Text, addr uint64) (found *trampoline) {
	arch.AnyCallEndsAt(vm.cpu, text, addr, callLengths, func(call *arch.Inst) bool {
		if !call.Indirect {
			found = vm.trampolines[call.Target]
		}
		return found != nil
	})
	return found
}

// space is the unwind.Space of a VM whose lock is held.
type space struct{ *VM }

func (s space) Lookup(addr, _ uint64) (codemap.Range[*unwind.Code], bool) {
	if r, ok := s.codes.Lookup(addr, codemap.Now); ok || len(s.trampolines) == 0 {
		return r, ok
	}
	// The walker looks a return address up by the last byte of its call. The call may be the first
	// thing in its mapping, so fewer bytes are tried too.
	var buffer [longestCall]byte
	for n := uint64(longestCall); n > 0; n-- {
		if text := (arch.Bytes{Start: addr + 1 - n, Data: buffer[:n]}); s.read(text.Data, text.Start) == nil {
			if t := s.trampolineBefore(text, addr+1); t != nil {
				return codemap.Range[*unwind.Code]{Start: addr, End: addr + 1, Code: t.code}, true
			}
			break
		}
	}
	return codemap.Range[*unwind.Code]{}, false
}
