package v8

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// amd64Dialect follows the x64 folders of V8's source.
var amd64Dialect = dialect{
	cpu:             amd64.CPU{},
	generated:       flow.NewGenerated(amd64.CPU{}),
	firstArgument:   amd64.RDI,
	closureRegister: amd64.RDI,
	traps:           []byte{0xcc, 0xcc},
	isSwitch:        amd64IsSwitch,
	isExit:          amd64IsExit,
	raisedCounters:  amd64RaisedCounters,
}

// amd64IsSwitch looks for the address of a table being loaded into r10.
func amd64IsSwitch(before []byte) bool {
	const reach = 20
	return bytes.Contains(before[max(0, len(before)-reach):], []byte{0x4c, 0x8d, 0x15})
}

// amd64IsExit looks for a call through the register that points to V8's roots.
func amd64IsExit(code []byte, offset uint64) bool {
	return offset < uint64(len(code)) && bytes.HasPrefix(code[offset:], []byte{0x41, 0xff, 0x55})
}

func amd64RaisedCounters(code []byte) (offsets []int64) {
	var ours arch.Inst
	for at := 0; at < len(code); at += ours.Len {
		amd64.CPU{}.Decode(code[at:], 0, &ours)
		inst, _ := x86asm.Decode(code[at:], 64)
		field, isField := inst.Args[0].(x86asm.Mem)
		addsOne := inst.Op == x86asm.INC || inst.Op == x86asm.ADD && inst.Args[1] == x86asm.Imm(1)
		if addsOne && isField && inst.MemBytes == counterSize && field.Disp > 0 && field.Base != x86asm.RSP && field.Base != x86asm.RIP {
			offsets = append(offsets, field.Disp)
		}
	}
	return offsets
}

var setFP = []byte{0x48, 0x89, 0xe5} // mov %rsp, %rbp

// beforeBaselineFrame describes the builtin that baseline code calls to build its frame, up to where
// it has. It pops its own return address, so the frame is that of its caller. It returns nil elsewhere.
func (b *builtins) beforeBaselineFrame(code []byte, offset uint64, outer flow.Frame) *unwind.Rule {
	framedAt := bytes.Index(code, setFP)
	var inst arch.Inst
	poppedAt, holder := -1, arch.Unknown
	for at := 0; at < framedAt; at += inst.Len {
		amd64.CPU{}.Decode(code[at:], 0, &inst)
		if e := inst.Effects(); len(e) >= 2 && e[0].Op == arch.Load && e[0].Src == amd64.RSP {
			for holder, poppedAt = 0, at; !(inst.Writes() &^ unwind.RegSetOf(amd64.RSP)).Has(holder) && holder < unwind.NumRegs; {
				holder++
			}
		}
	}
	var rule *unwind.Rule
	outerSP, _ := outer.SP.Above(amd64.RSP)
	switch at := int(offset); {
	case poppedAt < 0 || outer == b.generated.Linked || !outer.PC.InMemory():
		return nil
	case poppedAt < at && at <= framedAt:
		rule = b.ruleOf(flow.Frame{SP: flow.In(amd64.RSP, outerSP-word), PC: flow.In(holder, 0), FP: outer.FP}, stack.KindTrampoline)
	case outerSP == 2*word && !bytes.HasPrefix(code[at:], setFP):
		rule = b.ruleOf(b.generated.Called, stack.KindTrampoline)
	default:
		return nil
	}
	rule.Identify = func(frame *unwind.Cursor, _ *stack.Location) { *b.callerHasNoFrame.In(frame) = true }
	return rule
}
