package truestack

import (
	"io"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/dump"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A Snapshot is what the caller has saved of a program that has stopped.
type Snapshot struct {
	CPU     string // "x86-64", "x86", "arm64", "riscv32", "riscv64" or "cortex-m"
	Threads []Registers
	// Memory is read at the program's addresses, from each stack pointer up, and from that of any code that
	// a signal has interrupted. It may have holes.
	Memory io.ReaderAt
	// Mappings are those of a Linux program, and must not overlap. Firmware has none, and gives its file as Options.ELF.
	Mappings []Mapping
}

// Registers are those of one thread. The more are known, the more kinds of code can be walked.
// DWARF has no numbers for Cortex-M's xPSR and PSP, which a walk out of a handler needs. They are 16 and 17.
type Registers struct {
	PC     uint64         // of the instruction that was about to run, or that has faulted
	Values map[int]uint64 // by DWARF number; the stack pointer must be among them
}

// A Mapping is executable memory, as /proc/PID/maps lists it.
type Mapping struct {
	Start, End uint64
	Offset     uint64 // in the file
	Path       string // of the ELF file, below Options.Sysroot; "[vdso]" is read from the memory
	BuildID    string // in hex; if it is given, a file with another is not used
}

// Walk returns the stack of each thread of a snapshot. It works on any system, whatever the snapshot's CPU.
//
// A file that is missing or is another build is no error: Warn hears of it, and a stack ends there with a reason.
// The frames of an interpreter need more than a stack, so only [DumpProcess] and [DumpFile] give them.
func Walk(snapshot Snapshot, options Options) ([]stack.Stack, error) {
	raw := dump.Raw{CPU: snapshot.CPU, Memory: snapshot.Memory}
	for _, thread := range snapshot.Threads {
		regs := unwind.Registers{PC: stack.ExactPC(thread.PC)}
		for number, value := range thread.Values {
			if 0 <= number && number < unwind.NumRegs { // the others lead to no caller
				regs.Set(unwind.Reg(number), value)
			}
		}
		raw.Threads = append(raw.Threads, regs)
	}
	for _, m := range snapshot.Mappings {
		raw.Mappings = append(raw.Mappings, capture.Mapping{Start: m.Start, End: m.End, Offset: m.Offset, Path: m.Path, BuildID: m.BuildID, Executable: true})
	}
	walked, err := raw.Dump(options.forDump())
	if err != nil {
		return nil, err
	}
	var stacks []stack.Stack
	for _, thread := range walked.Threads {
		stacks = append(stacks, thread.Stack)
	}
	return stacks, nil
}
