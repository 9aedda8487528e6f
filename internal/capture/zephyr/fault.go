package zephyr

import (
	"bytes"
	"debug/elf"
	"strconv"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/cortexm"
	"github.com/truestack-dev/truestack/internal/arch/riscv"
)

// A faultText is what the log says of a fatal error. A coredump has none of these registers.
type faultText struct {
	taken   cortexm.Exception // the first that is named
	section cortexm.Exception // the latest
	status  cortexm.FaultStatus
	values  map[string]uint64 // by their labels, in lower case
}

// faultLabels stand before a number. Only mcause is decimal.
var faultLabels = []string{"mmfar address", "bfar address", "mcause", "mtval", "mepc", "r15/pc)", "current thread"}

var faultHeadings = map[string]cortexm.Exception{
	"* hard fault *": cortexm.HardFault, "* mpu fault *": cortexm.MemManage, "* bus fault *": cortexm.BusFault,
	"* usage fault *": cortexm.UsageFault, "* secure fault *": cortexm.SecureFault,
}

var hardFaultLines = map[string]uint32{
	"bus fault on vector table read": cortexm.VectorBusError, "debug event": cortexm.DebugEvent, "fault escalation": cortexm.Escalated,
}

// faultCauses are in the order of Zephyr's reasons, which start at firstArmReason. Each kind begins with a general one.
var faultCauses = []struct {
	kind cortexm.Exception
	bit  uint32
	line string
}{
	{cortexm.MemManage, 0, ""},
	{cortexm.MemManage, cortexm.StackingViolation, " stacking error"},
	{cortexm.MemManage, cortexm.UnstackingViolation, "unstacking error"},
	{cortexm.MemManage, cortexm.DataViolation, "data access violation"},
	{cortexm.MemManage, cortexm.InstructionViolation, "instruction access violation"},
	{cortexm.MemManage, cortexm.LazyStateViolation, "lazy state preservation"},
	{cortexm.BusFault, 0, ""},
	{cortexm.BusFault, cortexm.StackingBusError, " stacking error"},
	{cortexm.BusFault, cortexm.UnstackingBusError, "unstacking error"},
	{cortexm.BusFault, cortexm.PreciseBusError, " precise data bus error"},
	{cortexm.BusFault, cortexm.ImpreciseBusError, "imprecise data bus error"},
	{cortexm.BusFault, cortexm.InstructionBusError, "instruction bus error"},
	{cortexm.BusFault, cortexm.LazyStateBusError, "lazy state preservation"},
	{cortexm.UsageFault, 0, ""},
	{cortexm.UsageFault, cortexm.DivisionByZero, "division by zero"},
	{cortexm.UsageFault, cortexm.Unaligned, "unaligned memory access"},
	{cortexm.UsageFault, cortexm.StackOverflow, "stack overflow (context"},
	{cortexm.UsageFault, cortexm.NoCoprocessor, "no coprocessor instructions"},
	{cortexm.UsageFault, cortexm.InvalidReturn, "illegal load of exc_return"},
	{cortexm.UsageFault, cortexm.InvalidState, "illegal use of the epsr"},
	{cortexm.UsageFault, cortexm.UndefinedInstruction, "execute undefined instruction"},
}

const spuriousInterrupt, firstArmReason = 1, 16

// hasEnded reports whether the text has come to the failing pc, so that any more is of another error.
func (f *faultText) hasEnded() bool {
	_, ok := f.pc()
	return ok
}

func (f *faultText) pc() (uint64, bool) {
	if pc, ok := f.values["r15/pc)"]; ok {
		return pc, true
	}
	pc, ok := f.values["mepc"]
	return pc, ok
}

func (f *faultText) line(text []byte) {
	lower := append([]byte(" "), bytes.ToLower(text)...)
	for heading, kind := range faultHeadings {
		if !bytes.Contains(lower, []byte(heading)) {
			continue
		}
		if f.hasEnded() || f.status.HFSR&cortexm.Escalated == 0 {
			*f = faultText{taken: kind}
		}
		f.section = kind
	}
	if f.section != 0 && !f.hasEnded() {
		f.readCauses(lower)
	}
	for _, label := range faultLabels {
		if _, rest, found := bytes.Cut(lower, []byte(label+": ")); found {
			f.readValue(label, bytes.TrimPrefix(bytes.TrimSpace(rest), []byte("0x")))
		}
	}
}

func (f *faultText) readValue(label string, text []byte) {
	base, length := 16, 0
	if label == "mcause" {
		base = 10
	}
	for length < len(text) && isHex(text[length]) {
		length++
	}
	value, err := strconv.ParseUint(string(text[:length]), base, 64)
	if err != nil {
		return
	}
	if f.hasEnded() && label != "current thread" {
		*f = faultText{}
	}
	if f.values == nil {
		f.values = map[string]uint64{}
	}
	f.values[label] = value
}

func (f *faultText) readCauses(line []byte) {
	for text, bit := range hardFaultLines {
		if f.section == cortexm.HardFault && bytes.Contains(line, []byte(text)) {
			f.status.HFSR |= bit
		}
	}
	for _, cause := range faultCauses {
		if cause.kind == f.section && cause.bit != 0 && bytes.Contains(line, []byte(cause.line)) {
			f.status.CFSR |= cause.bit
		}
	}
}

// Fault says why the code at pc failed, by the log before the dump or else by the dump's reason. It
// also reports whether that pc can be trusted.
func (c *Coredump) Fault(pc uint64) (fault arch.Fault, hasPC bool) {
	text := c.fault
	if printed, ok := text.pc(); !ok || printed&^1 != pc {
		text = faultText{} // it is of another error
	}
	if cause, ok := text.values["mcause"]; ok && c.Machine == elf.EM_RISCV && c.reason != spuriousInterrupt {
		value, hasValue := text.values["mtval"]
		return riscv.Trap(c.WordSize, cause, value, hasValue)
	}
	if i := int64(c.reason) - firstArmReason; text.taken == 0 && 0 <= i && i < int64(len(faultCauses)) {
		text.taken, text.status.CFSR = faultCauses[i].kind, faultCauses[i].bit
	}
	if c.Machine != elf.EM_ARM || text.taken == 0 {
		return fault, false
	}
	status := text.status
	if addr, ok := text.values["mmfar address"]; ok {
		status.CFSR, status.MMFAR = status.CFSR|cortexm.HasMMFAR, uint32(addr)
	}
	if addr, ok := text.values["bfar address"]; ok {
		status.CFSR, status.BFAR = status.CFSR|cortexm.HasBFAR, uint32(addr)
	}
	return status.Explain(text.taken), !status.LostFrame()
}
