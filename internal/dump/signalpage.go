package dump

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A signalPage is where QEMU makes signal handlers return to, in place of the kernel's vdso.
type signalPage struct {
	arch.Bytes
	cpu arch.CPU
}

var unknownCode = &unwind.Rule{End: stack.EndNoRule}

func (p signalPage) isOne() bool { return p.Rule(stack.ExactPC(p.Start)).Kind == stack.KindSignal }

// code starts a byte early, since that is where the first return address is looked up.
func (p signalPage) code() codemap.Range[*unwind.Code] {
	module := &stack.Module{Path: "[sigpage]", Base: p.Start, Symbols: p}
	return codemap.Range[*unwind.Code]{Start: p.Start - 1, End: p.Start + uint64(len(p.Data)), Code: unwind.NewCode(module, p)}
}

func (p signalPage) Rule(pc stack.PC) *unwind.Rule {
	if rule := p.cpu.Planted(p, pc.Addr()); rule != nil {
		return rule
	}
	return unknownCode
}

func (signalPage) Symbols(_, _ uint64) []stack.Symbol {
	return []stack.Symbol{{Function: marks.SignalFrame}}
}
