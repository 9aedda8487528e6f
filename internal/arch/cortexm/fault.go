package cortexm

import (
	"fmt"
	"strings"

	"github.com/truestack-dev/truestack/internal/arch"
)

// An Exception is the number that IPSR has in a handler. It is 0 in thread mode.
type Exception uint16

// The faults.
const (
	HardFault Exception = iota + 3
	MemManage
	BusFault
	UsageFault
	SecureFault
)

// ExceptionIn takes a value of xPSR.
func ExceptionIn(xpsr uint64) Exception { return Exception(xpsr & 0x1ff) }

// IsFault reports whether the exception stands for an error.
func (e Exception) IsFault() bool { return HardFault <= e && e <= SecureFault }

var exceptionNames = map[Exception]string{
	2: "NMI", HardFault: "HardFault", MemManage: "MemManage", BusFault: "BusFault", UsageFault: "UsageFault", SecureFault: "SecureFault",
	11: "SVCall", 12: "DebugMonitor", 14: "PendSV", 15: "SysTick",
}

func (e Exception) String() string {
	const firstInterrupt = 16
	if e >= firstInterrupt {
		return fmt.Sprintf("IRQ %d", uint16(e-firstInterrupt))
	}
	if name, ok := exceptionNames[e]; ok {
		return name
	}
	return fmt.Sprintf("exception %d", uint16(e))
}

// FaultStatusAddress is where the fields of a [FaultStatus] are, in their order.
const FaultStatusAddress = 0xe000ed28

// FaultStatus holds the registers that say why a fault was taken. ARMv6-M has none.
type FaultStatus struct{ CFSR, HFSR, DFSR, MMFAR, BFAR uint32 }

// The bits of CFSR.
const (
	InstructionViolation uint32 = 1 << 0
	DataViolation        uint32 = 1 << 1
	UnstackingViolation  uint32 = 1 << 3
	StackingViolation    uint32 = 1 << 4
	LazyStateViolation   uint32 = 1 << 5
	HasMMFAR             uint32 = 1 << 7
	InstructionBusError  uint32 = 1 << 8
	PreciseBusError      uint32 = 1 << 9
	ImpreciseBusError    uint32 = 1 << 10
	UnstackingBusError   uint32 = 1 << 11
	StackingBusError     uint32 = 1 << 12
	LazyStateBusError    uint32 = 1 << 13
	HasBFAR              uint32 = 1 << 15
	UndefinedInstruction uint32 = 1 << 16
	InvalidState         uint32 = 1 << 17
	InvalidReturn        uint32 = 1 << 18
	NoCoprocessor        uint32 = 1 << 19
	StackOverflow        uint32 = 1 << 20
	Unaligned            uint32 = 1 << 24
	DivisionByZero       uint32 = 1 << 25
)

// The bits of HFSR.
const (
	VectorBusError uint32 = 1 << 1
	Escalated      uint32 = 1 << 30
	DebugEvent     uint32 = 1 << 31
)

var causes = []struct {
	bit  uint32
	kind Exception
	text string
}{
	{InstructionViolation, MemManage, "instruction access violation"},
	{DataViolation, MemManage, "data access violation"},
	{UnstackingViolation, MemManage, "violation on unstacking"},
	{StackingViolation, MemManage, "violation on stacking"},
	{LazyStateViolation, MemManage, "violation on saving floating-point state"},
	{InstructionBusError, BusFault, "instruction bus error"},
	{PreciseBusError, BusFault, "precise data bus error"},
	{ImpreciseBusError, BusFault, "imprecise data bus error (the pc is past its cause)"},
	{UnstackingBusError, BusFault, "bus error on unstacking"},
	{StackingBusError, BusFault, "bus error on stacking"},
	{LazyStateBusError, BusFault, "bus error on saving floating-point state"},
	{UndefinedInstruction, UsageFault, "undefined instruction"},
	{InvalidState, UsageFault, "invalid state (a jump to an even address)"},
	{InvalidReturn, UsageFault, "invalid return from an exception"},
	{NoCoprocessor, UsageFault, "no coprocessor (is the FPU enabled?)"},
	{StackOverflow, UsageFault, "stack pointer past its limit"},
	{Unaligned, UsageFault, "unaligned access"},
	{DivisionByZero, UsageFault, "division by zero"},
}

// Explain says why a fault was taken. The bits stay set until software clears them, so only those
// that can lead to this exception count.
func (s FaultStatus) Explain(taken Exception) (fault arch.Fault) {
	var texts []string
	if taken == HardFault && s.HFSR&VectorBusError != 0 {
		texts = append(texts, "bus error on reading the vector table")
	}
	if taken == HardFault && s.HFSR&DebugEvent != 0 {
		texts = append(texts, "breakpoint")
	}
	var bits uint32
	for _, cause := range causes {
		switch {
		case s.CFSR&cause.bit == 0:
			continue
		case cause.kind == taken:
			texts = append(texts, cause.text)
		case taken == HardFault && s.HFSR&Escalated != 0:
			texts = append(texts, fmt.Sprintf("%v: %s", cause.kind, cause.text))
		default:
			continue
		}
		bits |= cause.bit
	}
	switch {
	case bits&DataViolation != 0 && s.CFSR&HasMMFAR != 0:
		fault.Address, fault.HasAddress = uint64(s.MMFAR), true
	case bits&PreciseBusError != 0 && s.CFSR&HasBFAR != 0:
		fault.Address, fault.HasAddress = uint64(s.BFAR), true
	}
	fault.Cause = taken.String()
	if len(texts) > 0 {
		fault.Cause += ": " + strings.Join(texts, "; ")
	}
	return fault
}

// LostFrame reports whether the CPU could not push or pop the registers of the code that failed.
func (s FaultStatus) LostFrame() bool {
	return s.CFSR&(StackingViolation|StackingBusError|UnstackingViolation|UnstackingBusError|StackOverflow) != 0
}
