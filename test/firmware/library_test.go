package firmware_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack"
	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture/zephyr"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A coredump stands in for what another program has saved of a device: only its registers and memory are handed on.
func TestLibraryWalksADevicesSnapshot(t *testing.T) {
	eachBoard(t, func(t *testing.T, board testprog.Board) {
		firmware := board.Build(t, "crash.c", "-O2")
		saved, err := zephyr.ParseCoredump([]byte(testprog.ReadFile(t, firmware.Capture(t))))
		if err != nil {
			t.Fatal(err)
		}
		cpu, err := cpus.For(saved.Machine, saved.WordSize)
		if err != nil {
			t.Fatal(err)
		}
		regs, err := saved.Registers(cpu.Layout())
		if err != nil {
			t.Fatal(err)
		}
		thread := truestack.Registers{PC: regs.PC.Addr(), Values: map[int]uint64{}}
		for number := range unwind.NumRegs {
			if value, isKnown := regs.Get(unwind.Reg(number)); isKnown {
				thread.Values[number] = value
			}
		}
		snapshot := truestack.Snapshot{CPU: cpu.Name(), Threads: []truestack.Registers{thread}, Memory: saved}
		stacks, err := truestack.Walk(snapshot, truestack.Options{ELF: firmware.ELF})
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, frame := range stacks[0].Frames {
			names = append(names, frame.Name())
		}
		if got := strings.Join(names, " "); got != "read_field parse_header parse parser_main z_thread_entry" || !stacks[0].Exact() {
			t.Errorf("it gives %s, and ends as %v", got, stacks[0].End)
		}
		snapshot.CPU = "x86"
		if cpu.Name() == snapshot.CPU {
			snapshot.CPU = "arm64"
		}
		if _, err := truestack.Walk(snapshot, truestack.Options{ELF: firmware.ELF}); !errors.Is(err, truestack.ErrWrongBinary) {
			t.Errorf("a file for another CPU gives %v", err)
		}
	})
}
