//go:build linux

package bpf

import (
	"testing"

	"github.com/cilium/ebpf/asm"
)

// Linux 6.1 rounds each function's frame up to 32 bytes, so it refuses programs that later kernels take.
func TestCallsFitTheStackOfOldKernels(t *testing.T) {
	const limit, unit = 512, 32
	spec, err := loadProgram()
	if err != nil {
		t.Fatal(err)
	}
	for name, program := range spec.Programs {
		frames, callees := map[string]int64{}, map[string][]string{}
		var function string
		var pointsAtFrame [asm.RFP + 1]bool
		for _, ins := range program.Instructions {
			if ins.Symbol() != "" {
				function = ins.Symbol()
			}
			class := ins.OpCode.Class()
			switch {
			case ins.IsFunctionReference():
				callees[function] = append(callees[function], ins.Reference())
			case class.IsLoad() && ins.Src == asm.RFP, class.IsStore() && ins.Dst == asm.RFP:
				frames[function] = max(frames[function], -int64(ins.Offset))
			case class.IsALU():
				if pointsAtFrame[ins.Dst] && ins.OpCode.ALUOp() == asm.Add {
					frames[function] = max(frames[function], -ins.Constant)
				}
				pointsAtFrame[ins.Dst] = ins.OpCode.ALUOp() == asm.Mov && ins.Src == asm.RFP
			}
		}
		var need func(function string) int64
		need = func(function string) (deepest int64) {
			for _, callee := range callees[function] {
				deepest = max(deepest, need(callee))
			}
			return deepest + (max(frames[function], 1)+unit-1)/unit*unit
		}
		if got := need(name); got > limit {
			t.Errorf("%s needs %d bytes of stack; its functions have %v", name, got, frames)
		}
	}
}
