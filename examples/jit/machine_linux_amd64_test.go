package main

import (
	"encoding/binary"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"unsafe"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/stack"
	"github.com/truestack-dev/truestack/vmtrace"
)

func Example() {
	if err := runMain(os.Stdout, demo); err != nil {
		panic(err)
	}
	// Output:
	// exception at depth 4 (complete)
	//   at Parser.fail (demo.toy:17)
	//   at Parser.<init> (demo.toy:20)
	//   at Config.<clinit> (demo.toy:23)
	//   at Main.main (demo.toy:28)
	// exception at depth 3 (complete)
	//   at Parser.fail (demo.toy:17)
	//   at Parser.<init> (demo.toy:20)
	//   at Main.main (demo.toy:29)
	// result: 210
}

// A stepper runs the VM's code in another process, one instruction at a time.
type stepper struct {
	*testing.T
	*machine
	pid  int
	regs syscall.PtraceRegs
}

func (s *stepper) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stepper) step() {
	s.must(syscall.PtraceSetRegs(s.pid, &s.regs))
	s.must(syscall.PtraceSingleStep(s.pid))
	_, err := syscall.Wait4(s.pid, nil, 0, nil)
	s.must(err)
	s.must(syscall.PtraceGetRegs(s.pid, &s.regs))
}

// share gives the other process memory at the machine's address, by making it call mmap.
func (s *stepper) share() {
	s.must(syscall.PtraceGetRegs(s.pid, &s.regs))
	_, err := syscall.PtracePokeData(s.pid, uintptr(s.regs.Rip), []byte{0x0f, 0x05})
	s.must(err)
	r := &s.regs
	r.Rax, r.Rdi, r.Rsi, r.Rdx, r.R10 = syscall.SYS_MMAP, s.base, uint64(len(s.memory)), 7, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_FIXED
	s.step()
}

func TestEveryInstructionIsWalkedExactly(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	p, err := parse(demo)
	m, _ := newMachine(p, func(stack.Trace) {})
	s := &stepper{T: t, machine: m}
	s.must(err)
	cmd := exec.Command("true")
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	s.must(cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	s.pid = cmd.Process.Pid
	_, err = syscall.Wait4(s.pid, nil, 0, nil)
	s.must(err)
	s.share()
	memory, err := os.OpenFile("/proc/"+strconv.Itoa(s.pid)+"/mem", os.O_RDWR, 0)
	s.must(err)
	defer memory.Close()

	s.must(m.start(p.method("Main.main")))
	// The context lies at the end of the table. A callback goes to address 0, where the test takes over.
	context, r := m.base+codeSize+tableSize-uint64(unsafe.Sizeof(m.thread)), &s.regs
	binary.LittleEndian.PutUint64(m.memory[context-m.base+uint64(unsafe.Offsetof(m.thread.table)):], m.thread.table)
	r.Rip, r.Rsp, r.Rax, r.R15 = m.thread.pc, m.thread.rsp, m.thread.rax, context
	var calls []uint64 // the return addresses of those that have run
	var inst arch.Inst
	steps, kinds := 0, map[stack.Kind]bool{}
	for done := false; !done; steps++ {
		_, err = memory.WriteAt(m.memory, int64(m.base))
		s.must(err)
		amd64.CPU{}.Decode(m.memory[r.Rip-m.base:], r.Rip, &inst)
		next := r.Rip + uint64(inst.Len)
		s.step()
		_, err = memory.ReadAt(m.memory, int64(m.base))
		s.must(err)
		switch {
		case r.Rip == 0:
			r.Rip, r.Rsp = next, r.Rsp+8
			m.thread.pc, m.thread.rsp, m.thread.rbp, m.thread.rax = r.Rip, r.Rsp, r.Rbp, r.Rax
			done, err = m.serve()
			s.must(err)
			r.Rax, r.Rdx = m.thread.rax, m.thread.rdx
		case inst.Flow == arch.Call:
			calls = append(calls, next)
		case inst.Flow == arch.Return:
			calls = calls[:len(calls)-1]
		}
		if len(calls) == 0 {
			continue
		}
		regs := vmtrace.Registers{PC: stack.ExactPC(r.Rip)}
		regs.Set(rsp, r.Rsp)
		regs.Set(rbp, r.Rbp)
		trace := m.tracer.Walk(&regs, m.bottom())
		var got []uint64
		for _, l := range slices.Backward(trace.Locations[1:]) {
			got, kinds[l.Kind] = append(got, l.PC.Addr()), true
		}
		if !trace.Symbolize().Exact() || !slices.Equal(got, calls[1:]) {
			t.Fatalf("at %#x the walk gives %#x (%v), but the calls were %#x", r.Rip, got, trace.End, calls[1:])
		}
	}
	if steps < 300 || !kinds[stack.KindTrampoline] {
		t.Errorf("%d steps saw the kinds %v", steps, kinds)
	}
}
