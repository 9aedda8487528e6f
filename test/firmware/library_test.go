package firmware_test

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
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
		if cpu.Name() == "cortex-m" {
			checkWalkOutOfAHandler(t, firmware, saved, thread)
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

// checkWalkOutOfAHandler pushes a frame as the CPU would, and stands at the start of a function as its handler.
func checkWalkOutOfAHandler(t *testing.T, firmware testprog.Firmware, saved *zephyr.Coredump, failed truestack.Registers) {
	const sp, lr, xpsr, psp, thumb, hardFault = 13, 14, 16, 17, 1 << 24, 3
	file, err := elf.Open(firmware.ELF)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	handler := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "sensor_main" })].Value
	pushed := unwind.Region{Addr: failed.Values[sp] - 32}
	for _, word := range []uint64{0, 0, 0, 0, 0, failed.Values[lr], failed.PC, thumb} {
		pushed.Data = binary.LittleEndian.AppendUint32(pushed.Data, uint32(word))
	}
	memory := &zephyr.Coredump{Memory: append([]unwind.Region{pushed}, saved.Memory...)}
	thread := truestack.Registers{PC: handler | 1, Values: map[int]uint64{sp: 0x2000_0000, lr: 0xfffffffd, xpsr: thumb | hardFault, psp: pushed.Addr}}
	stacks, err := truestack.Walk(truestack.Snapshot{CPU: "cortex-m", Threads: []truestack.Registers{thread}, Memory: memory}, truestack.Options{ELF: firmware.ELF})
	if err != nil {
		t.Fatal(err)
	}
	if s := stacks[0]; !s.Exact() || s.Frames[0].PC.Addr() != handler&^1 || s.Frames[s.Depth()-5].Name() != "read_field" {
		t.Errorf("from a handler it gives %+v", s)
	}
}
