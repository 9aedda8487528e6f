package vmtrace_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"testing"

	"github.com/truestack-dev/truestack/stack"
	"github.com/truestack-dev/truestack/vmtrace"
)

type name string

func (n name) Symbols(_, _ uint64) []stack.Symbol { return []stack.Symbol{{Function: string(n)}} }

func TestCodeAtTheAddressOfRemovedCodeOwesItNothing(t *testing.T) {
	const caller, callee, sp, bottom, rsp = 0x100, 0x200, 0x300, 0x310, 7
	const callLen = 5
	memory := make([]byte, bottom)
	memory[caller] = 0xe8
	binary.LittleEndian.PutUint32(memory[caller+1:], callee-caller-callLen)
	binary.LittleEndian.PutUint64(memory[sp:], caller+callLen)
	vm, err := vmtrace.New(elf.EM_X86_64, bytes.NewReader(memory))
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	add := func(start uint64, n name) {
		must(vm.Add(vmtrace.Code{Start: start, Size: 16, Kind: stack.KindJIT, Layout: vmtrace.NoFrame(), Symbols: n}))
	}
	check := func(leaf name, callerKind stack.Kind) {
		t.Helper()
		regs := vmtrace.Registers{PC: stack.ExactPC(callee)}
		regs.Set(rsp, sp)
		trace := vm.Walk(&regs, bottom)
		if l := trace.Locations; trace.End != stack.EndComplete || len(l) != 2 || l[0].Symbols()[0].Function != string(leaf) || l[1].Kind != callerKind {
			t.Errorf("want %s under a frame of kind %v, got %+v", leaf, callerKind, trace)
		}
	}
	add(caller, "caller")
	add(callee, "helper")
	must(vm.AddTrampolines(callee, vmtrace.Frame(rsp, 0)))
	check("helper", stack.KindTrampoline)

	vm.Remove(callee, callee+16)
	add(callee, "function")
	check("function", stack.KindJIT)
}
