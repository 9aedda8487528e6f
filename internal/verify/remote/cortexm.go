package remote

import (
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/cortexm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/internal/verify"
	"github.com/truestack-dev/truestack/stack"
)

// A handler is a Cortex-M exception in progress.
type handler struct {
	returnsTo   uint64 // the special address in lr
	sp          uint64 // at its first instruction
	interrupted uint64 // the number of the exception that it interrupted, or 0 for a thread
}

func exceptionNumber(regs *unwind.Registers) uint64 {
	xpsr, _ := regs.Get(cortexm.XPSR)
	return uint64(cortexm.ExceptionIn(xpsr))
}

// followException tells the shadow stack when the last step has entered or left a handler.
func (t *target) followException(before *unwind.Registers) {
	stop := &t.stop
	was, is := exceptionNumber(before), exceptionNumber(&stop.Regs)
	if was == is {
		return
	}
	if last := len(t.handlers) - 1; last >= 0 && t.handlers[last].interrupted == is {
		// The CPU passes through the special address within one step. The shadow has to see it there.
		resumed, h := *stop, t.handlers[last]
		t.pending, t.handlers = &resumed, t.handlers[:last]
		stop.Regs.PC = stack.ExactPC(h.returnsTo)
		stop.Regs.Set(cortexm.SP, h.sp)
		if psp, ok := before.Get(cortexm.PSP); ok {
			stop.Regs.Set(cortexm.PSP, psp)
		}
		return
	}
	stop.Cause = verify.Joined
	lr, _ := stop.Regs.Get(cortexm.LR)
	sp, _ := stop.Regs.Get(cortexm.SP)
	exception, isEntry := cortexm.AsExceptionReturn(lr)
	frame, known := sp, true
	if exception.OnProcessStack() {
		frame, known = stop.Regs.Get(cortexm.PSP)
	}
	var saved [cortexm.FrameXPSR + 4]byte
	if _, err := t.ReadAt(saved[:], int64(frame)); err != nil || !isEntry || !known || is == 0 || t.inst.Flow == arch.Return {
		t.handlers = nil
		return
	}
	word := func(offset int) uint64 { return uint64(binary.LittleEndian.Uint32(saved[offset:])) }
	// The shadow has not followed the instruction that was stepped, so that must have made no call.
	if t.inst.Flow == arch.Call || t.inst.Indirect {
		t.handlers = nil
		return
	}
	stop.Cause, stop.InterruptedPC, stop.SavedPCAt = verify.Interrupted, word(cortexm.FramePC), frame+cortexm.FramePC
	stop.InterruptedSP = frame + exception.FrameSize(word(cortexm.FrameXPSR))
	t.handlers = append(t.handlers, handler{returnsTo: lr &^ 1, sp: sp, interrupted: was})
}
