package kallsyms

import (
	"bytes"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// newPrinter returns a function that has the kernel print an address as its own log would, or nil
// without the right to load eBPF programs. An answer takes microseconds, where the list takes 50 ms.
func newPrinter() func(addr uint64) []byte {
	const textSize = 640 // the longest name, two numbers and a module's name
	format, err := ebpf.NewMap(&ebpf.MapSpec{
		Type: ebpf.Array, KeySize: 4, ValueSize: 4, MaxEntries: 1, Flags: unix.BPF_F_RDONLY_PROG,
		Contents: []ebpf.MapKV{{Key: uint32(0), Value: []byte("%pS\x00")}},
	})
	if err != nil {
		return nil
	}
	defer format.Close()
	output, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: textSize, MaxEntries: 1})
	if err != nil || format.Freeze() != nil {
		return nil
	}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: "name_address", Type: ebpf.RawTracepoint, License: "Dual MIT/GPL", Instructions: asm.Instructions{
		asm.LoadMem(asm.R1, asm.R1, 0, asm.DWord),
		asm.StoreMem(asm.RFP, -8, asm.R1, asm.DWord),
		asm.LoadMapValue(asm.R1, output.FD(), 0),
		asm.Mov.Imm(asm.R2, textSize),
		asm.LoadMapValue(asm.R3, format.FD(), 0),
		asm.Mov.Reg(asm.R4, asm.RFP),
		asm.Add.Imm(asm.R4, -8),
		asm.Mov.Imm(asm.R5, 8),
		asm.FnSnprintf.Call(),
		asm.Return(),
	}})
	if err != nil {
		return nil
	}
	// The descriptors close with the last use of the function.
	text := make([]byte, textSize)
	return func(addr uint64) []byte {
		if length, err := program.Run(&ebpf.RunOptions{Context: addr}); err != nil || int32(length) <= 0 || output.Lookup(uint32(0), text) != nil {
			return nil
		}
		printed, _, _ := bytes.Cut(text, []byte{0})
		return printed
	}
}
