package limits_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack"
	"github.com/truestack-dev/truestack/internal/firmware"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

func TestStackPointerFarPastItsLimitIsNoOverflow(t *testing.T) {
	for room, isOverflow := range map[int]bool{70_000: true, 80_000: false} { // the stack has 8,192 bytes
		firmware := testprog.BoardNamed("riscv32").Build(t, "farbelow.c", "-O1", fmt.Sprint("-DROOM=", room),
			"-Wl,--defsym=__StackLimit=z_interrupt_stacks,--defsym=__StackTop=z_interrupt_stacks+8192")
		machine := firmware.Boot(t)
		machine.Await(t, "ready")
		thread := testprog.Dump(t, "--remote", machine.Stub, "--elf", firmware.ELF).Threads[0]
		if (thread.Overflow.Bytes > 0) != isOverflow {
			t.Errorf("a frame of %d bytes gives %+v", room, thread)
		}
	}
}

func TestCodeAfterAVeryLongStartUpIsNoRoot(t *testing.T) {
	const source = `.globl _start
		.type _start, @function; _start: .rept %d; nop; .endr; j later; .size _start, .-_start
		.type later, @function; later: nop; j later; .size later, .-later`
	for instructions, isRoot := range map[int]bool{65_000: true, 66_000: false} {
		image := testprog.Compile(t, "riscv64-unknown-elf-gcc", "-march=rv32imac", "-mabi=ilp32", "-nostdlib",
			testprog.WriteFile(t, "start.s", fmt.Sprintf(source+"\n", instructions)))
		file, err := elf.Parse(image, []byte(testprog.ReadFile(t, image)))
		if err != nil {
			t.Fatal(err)
		}
		later, _ := file.LookupSymbol("later")
		const returnAddress, stackPointer = 1, 2
		thread := truestack.Registers{PC: later.Value, Values: map[int]uint64{returnAddress: 0x123456, stackPointer: 16}}
		snapshot := truestack.Snapshot{CPU: "riscv32", Threads: []truestack.Registers{thread}, Memory: strings.NewReader(strings.Repeat("x", 64))}
		stacks, err := truestack.Walk(snapshot, truestack.Options{ELF: image})
		if err != nil || (stacks[0].End == stack.EndComplete) != isRoot {
			t.Errorf("after %d instructions it gives %+v, %v", instructions, stacks, err)
		}
	}
}

func TestImageWhoseFunctionsOverlapIsRefused(t *testing.T) {
	lines := []string{".globl _start", "_start: .fill 100000, 1, 0x90"}
	for i := range 40 {
		lines = append(lines, fmt.Sprintf(".set f%d, _start+%[1]d; .type f%[1]d, @function; .size f%[1]d, 90000", i))
	}
	image := testprog.Compile(t, "gcc", "-nostdlib", "-static", testprog.WriteFile(t, "tangled.s", strings.Join(lines, "\n")+"\n"))
	if _, err := firmware.Open(image, objfile.Options{}); err == nil || !strings.Contains(err.Error(), "over one another") {
		t.Errorf("got %v", err)
	}
}
