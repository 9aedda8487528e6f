package firmware

import (
	"bytes"
	stdelf "debug/elf"
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/cortexm"
	"github.com/truestack-dev/truestack/internal/arch/riscv"
	"github.com/truestack-dev/truestack/internal/capture/zephyr"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A Thread has its stack, and what is known of why it is there.
type Thread struct {
	zephyr.Thread
	Fault arch.Fault
	// FaultPC is the instruction that failed, if HasFaultPC.
	FaultPC    uint64
	HasFaultPC bool
	// Exceptions names Cortex-M's exception frames, by their tokens.
	Exceptions map[uint64]string
	// Overflow is how many bytes the stack pointer is past StackLimit.
	Overflow, StackLimit uint64

	stub  string // the stub's ID for it, if that lists it
	trace stack.Trace
}

func (im *Image) activeException(regs *unwind.Registers) cortexm.Exception {
	if xpsr, ok := regs.Get(cortexm.XPSR); ok && im.CPU.Machine() == stdelf.EM_ARM {
		return cortexm.ExceptionIn(xpsr)
	}
	return 0
}

// eachException visits the exception frames from the innermost on. Each holds the number of the next.
func (im *Image) eachException(t *Thread, visit func(depth int, taken cortexm.Exception)) {
	taken := im.activeException(&t.Snapshot.Regs)
	for depth := range t.trace.Locations {
		if interrupted, isFrame := cortexm.Interrupted(&t.trace.Locations[depth]); isFrame && taken != 0 {
			visit(depth, taken)
			taken = interrupted
		}
	}
}

func (im *Image) nameExceptions(t *Thread) {
	t.Exceptions = map[uint64]string{}
	im.eachException(t, func(depth int, taken cortexm.Exception) {
		t.Exceptions[t.trace.Locations[depth].Token] = taken.String()
	})
}

// readFault asks a CPU that is in a fault's handler for the cause.
func (r *Remote) readFault(t *Thread) {
	switch {
	case r.Stub.IsProcess():
	case r.CPU.Machine() == stdelf.EM_ARM:
		r.readCortexMFault(t)
	case r.CPU.Machine() == stdelf.EM_RISCV:
		r.readTrap(t)
	}
}

func (r *Remote) readCortexMFault(t *Thread) {
	taken, failedAt := r.activeException(&t.Snapshot.Regs), len(t.trace.Locations)
	r.eachException(t, func(depth int, e cortexm.Exception) {
		if e.IsFault() && failedAt == len(t.trace.Locations) {
			taken, failedAt = e, depth+1
		}
	})
	if !taken.IsFault() {
		return
	}
	var status cortexm.FaultStatus
	data := make([]byte, binary.Size(status))
	if _, err := r.Stub.ReadAt(data, cortexm.FaultStatusAddress); err == nil {
		_ = binary.Read(bytes.NewReader(data), binary.LittleEndian, &status) // it has that size
	}
	t.Fault = status.Explain(taken)
	if failedAt < len(t.trace.Locations) && !status.LostFrame() {
		t.FaultPC, t.HasFaultPC = t.trace.Locations[failedAt].PC.Addr(), true
	}
}

// readTrap knows that the registers outlast their trap. They count while a frame is in the code that takes traps.
func (r *Remote) readTrap(t *Thread) {
	const mode = 3 // the low bits of mtvec
	values, resume := r.Stub.SystemRegisters(t.stub, "mcause", "mtval", "mtvec"), t.Snapshot.Regs.ExceptionPC
	cause, hasCause := values["mcause"]
	value, hasValue := values["mtval"]
	var handler []span
	if vector, ok := values["mtvec"]; ok {
		handler, _ = r.reachedByJumps([]uint64{vector &^ mode}, nil)
	}
	isHandling := false
	for depth, l := range t.trace.Locations {
		// At reset, and in code that has not set it, the vector may be the start of the program.
		inHandler := anyContains(handler, l.PC.Lookup()) && !anyContains(r.roots, l.PC.Lookup())
		isHandling = isHandling || inHandler || depth > 0 && l.PC == stack.ExactPC(resume)
	}
	if fault, isFault := riscv.Trap(r.file.WordSize, cause, value, hasValue); hasCause && isFault && isHandling {
		t.Fault, t.FaultPC, t.HasFaultPC = fault, resume, true
	}
}
