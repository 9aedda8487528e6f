package firmware_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// choosing returns the arguments with which QEMU puts a number in memory.
func choosing(addr uint64, choice int) []string {
	return []string{"-device", fmt.Sprintf("loader,addr=%#x,data=%d,data-len=4", addr, choice)}
}

// dumpWhen returns the first thread once a machine has printed some text.
func dumpWhen(t *testing.T, text string, firmware testprog.Firmware, machine *testprog.Machine) testprog.DumpedThread {
	machine.Await(t, text)
	return testprog.Dump(t, "--remote", machine.Stub, "--elf", firmware.ELF).Threads[0]
}

// printed returns the number that follows a label on a console, as JSON spells it.
func printed(t *testing.T, machine *testprog.Machine, label string) string {
	return "0x" + regexp.MustCompile(label + ` +(?:0x)?0*([0-9a-f]*)`).FindStringSubmatch(testprog.ReadFile(t, machine.Console))[1]
}

func exceptionsOf(thread testprog.DumpedThread) (names []string) {
	for _, frame := range thread.Frames {
		if frame.Function == "[exception]" {
			names = append(names, frame.Exception)
		}
	}
	return names
}

func TestCortexMFaultsAreNamed(t *testing.T) {
	firmware := testprog.BoardNamed("cortex-m").Build(t, "cortexm/faults.c", "-O1")
	const nested = 16
	for choice, want := range []struct{ cause, address string }{
		{"UsageFault: undefined instruction", ""},
		{"UsageFault: division by zero", ""},
		{"UsageFault: unaligned access", ""},
		{"UsageFault: no coprocessor (is the FPU enabled?)", ""},
		{"UsageFault: invalid state (a jump to an even address)", ""},
		{"BusFault: precise data bus error", "0x70000008"},
		{"BusFault: instruction bus error", ""},
		{"MemManage: data access violation", "0x20200010"},
		{"MemManage: instruction access violation", ""},
		{"HardFault: BusFault: precise data bus error", "0x70000008"},
		{"BusFault: bus error on stacking", ""},
		{"MemManage: violation on stacking", ""},
		{"UsageFault: invalid return from an exception", ""},
		{"BusFault: bus error on unstacking", ""},
		{"MemManage: violation on unstacking", ""},
		{"HardFault", ""}, // a breakpoint, for which QEMU sets no bit
		nested:            {"UsageFault: undefined instruction", ""},
	} {
		t.Run(fmt.Sprint(choice), func(t *testing.T) {
			t.Parallel()
			machine := firmware.Boot(t, choosing(0x20100000, choice)...)
			thread := dumpWhen(t, "ready", firmware, machine)
			pc := printed(t, machine, "pc")
			if pc == "0x" { // the CPU has saved none
				pc = ""
			}
			if got := thread.Fault; got.Cause != want.cause || got.Address != want.address || got.PC != pc {
				t.Errorf("got %+v, want %+v at the pc %s", got, want, pc)
			}
			taken, _, _ := strings.Cut(want.cause, ":")
			exceptions := []string{taken}
			if choice == nested {
				exceptions = append(exceptions, "IRQ 5", "SVCall")
				testprog.Fold(thread).Want(t, 1, "main;fail;[exception];service;[exception];failing_interrupt;[exception];handler")
				text := testprog.Succeed(t, "dump", "--remote", machine.Stub, "--elf", firmware.ELF).Stdout
				if !strings.Contains(text, "  fault: UsageFault: undefined instruction, pc "+pc+"\n") || !strings.Contains(text, "[exception] IRQ 5\n") {
					t.Errorf("the text is:\n%s", text)
				}
			}
			if got := exceptionsOf(thread); pc != "" && !slices.Equal(got, exceptions) {
				t.Errorf("the exception frames are %q, want %q", got, exceptions)
			}
		})
	}
}

func TestRISCVTrapsAreNamed(t *testing.T) {
	boards := []string{"riscv32"}
	if *testprog.Full {
		boards = append(boards, "riscv64")
	}
	for _, name := range boards {
		firmware := testprog.BoardNamed(name).Build(t, "riscv/traps.c", "-O1")
		for choice, want := range []struct{ cause, address string }{
			{"illegal instruction", ""}, {"breakpoint", ""}, {"call from machine mode", ""},
			{"load access fault", "0xf000004"}, {"store access fault", "0xf000008"}, {"instruction access fault", "0xf000000"},
			{"misaligned load", "0x100001"}, {"load page fault", "0x1230"}, {"store page fault", "0x4560"},
		} {
			t.Run(name+" "+want.cause, func(t *testing.T) {
				t.Parallel()
				machine := firmware.Boot(t, choosing(0x80100000, choice)...)
				for source, thread := range map[string]testprog.DumpedThread{
					"stub": dumpWhen(t, "Halting system", firmware, machine),
					"log":  testprog.Dump(t, machine.Console, "--elf", firmware.ELF).Threads[0],
				} {
					if got, pc := thread.Fault, printed(t, machine, "mepc:"); got.Cause != want.cause || got.Address != want.address || got.PC != pc {
						t.Errorf("the %s gives %+v, want %+v at the pc %s", source, got, want, pc)
					}
				}
			})
		}
	}
}

func TestEveryStartUpIsARoot(t *testing.T) {
	for name, c := range map[string]struct{ board, flag string }{
		"vector":                 {"cortex-m", "-DRESET=start_in_c"},
		"vector and tail call":   {"cortex-m", "-DRESET=start_by_tail_call"},
		"branch":                 {"cortex-m", "-DSTART=b start_in_c"},
		"literal":                {"cortex-m", "-DSTART=ldr r0, =start_in_c; bx r0"},
		"absolute and jump":      {"riscv32", "-DSTART=lui ra, %hi(2f); jr %lo(2f)(ra); 2: j start_in_c"},
		"far jump and tail call": {"riscv32", "-DSTART=.option norelax; tail start_by_tail_call"},
		"register":               {"riscv64", "-DSTART=la t1, start_in_c; jr t1"},
		"loaded":                 {"riscv64", "-DSTART=ld ra, 2f; jr ra; .balign 8; 2: .dword start_in_c"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			flags := []string{"-O2", c.flag}
			if strings.HasSuffix(name, "tail call") {
				flags = append(flags, "-DBY_TAIL_CALL")
			}
			firmware := testprog.BoardNamed(c.board).Build(t, "startup.c", flags...)
			machine := firmware.Boot(t)
			for _, firmware := range []testprog.Firmware{firmware, firmware.WithoutTables(t)} {
				thread := dumpWhen(t, "ready", firmware, machine)
				testprog.Fold(thread).Want(t, 1, "^;start_in_c;z_cstart;main;idle")
				if thread.Fault.Cause != "" || thread.Overflow.Bytes != 0 {
					t.Errorf("a healthy program has %+v and %+v", thread.Fault, thread.Overflow)
				}
			}
		})
	}
}

func TestStackOverflowIsSaidAndWalked(t *testing.T) {
	check := func(t *testing.T, thread testprog.DumpedThread, stack string) {
		t.Helper()
		// The last call starts over 200 bytes past the limit, and the one before does not.
		if bytes := thread.Overflow.Bytes; bytes < 200 || bytes > 1400 {
			t.Errorf("the overflow is %+v", thread.Overflow)
		}
		testprog.Fold(thread).Want(t, 1, stack)
	}
	for _, name := range []string{"cortex-m", "riscv32"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			firmware := testprog.BoardNamed(name).Build(t, "overflow.c", "-O1", "-DBELOW_STACKS=2048")
			check(t, testprog.Dump(t, firmware.Capture(t), "--elf", firmware.ELF).Threads[0], "^;z_thread_entry;app;"+strings.Repeat("recurse;", 9)+"too_deep;$")
		})
	}
	t.Run("another stack below", func(t *testing.T) {
		t.Parallel()
		firmware := testprog.BoardNamed("cortex-m").Build(t, "startup.c", "-Wl,--defsym=__StackLimit=z_interrupt_stacks+0x3000,--defsym=__StackTop=z_interrupt_stacks+0x4000")
		if thread := dumpWhen(t, "ready", firmware, firmware.Boot(t)); thread.Overflow.Bytes != 0 || thread.End != "complete" {
			t.Errorf("a stack of its own gives %+v", thread)
		}
	})
	t.Run("main stack", func(t *testing.T) {
		t.Parallel()
		firmware := testprog.BoardNamed("cortex-m").Build(t, "overflow.c", "-O1", "-DHANG", "-DMAIN_STACK",
			"-Wl,--defsym=__StackLimit=z_interrupt_stacks+4096,--defsym=__StackTop=z_interrupt_stacks+8192")
		check(t, dumpWhen(t, "ready", firmware, firmware.Boot(t)), "^;__start;z_cstart;main;recurse;*;too_deep")
	})
}
