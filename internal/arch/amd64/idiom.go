package amd64

import (
	"bytes"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/x86"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

var (
	threadRoot = &unwind.Rule{End: stack.EndComplete}
	afterClone = &unwind.Rule{Via: stack.ViaAnalysis, Stepper: cloneStepper{}}
	pushed     = arch.Pushed(RSP, 8)
)

// Idiom implements arch.CPU.
func (CPU) Idiom(text arch.Text, pc stack.PC) *unwind.Rule {
	data, start := text.Loaded(pc.Lookup())
	if len(data) == 0 {
		return nil
	}
	if words, ok := x86.Mode64.PushedByStub(text, pc); ok {
		return pushed[words]
	}
	return threadStart(data, int(pc.Lookup()-start))
}

// threadStart knows the C libraries' wrappers of clone and clone3. After the system call they test
// its result and branch, and the new thread, on its own stack, clears the frame pointer, calls its
// function and exits with another system call.
func threadStart(data []byte, at int) *unwind.Rule {
	const longestWrapper = 64
	syscall := []byte{0x0f, 0x05}
	for from := at; from >= max(len(syscall), at-longestWrapper); from-- {
		if data[from-1] != syscall[1] || data[from-2] != syscall[0] {
			continue
		}
		test := bytes.TrimPrefix(data[from:], []byte{0x48})
		if !bytes.HasPrefix(test, []byte{0x85, 0xc0}) {
			continue
		}
		child := len(data) - len(test) + 2
		for child+2 < len(data) && child < from+8 && data[child]&0xf0 == 0x70 {
			child += 2
		}
		undecided := child
		if child < len(data) && data[child] == 0xc3 {
			child++
		}
		if !bytes.HasPrefix(data[child:], []byte{0x31, 0xed}) { // xor %ebp,%ebp
			continue
		}
		exit := bytes.Index(data[child:min(len(data), child+longestWrapper)], syscall)
		switch {
		case at < undecided:
			return afterClone
		case at >= child && exit >= 0 && at <= child+exit:
			return threadRoot
		}
	}
	return nil
}

// cloneStepper serves the instructions that both threads run, where only rax tells which this is.
type cloneStepper struct{}

func (cloneStepper) Step(frame *unwind.Cursor, caller *unwind.Registers) stack.End {
	switch result, ok := frame.Reg(RAX); {
	case !ok:
		return stack.EndNoRule
	case result == 0:
		return stack.EndComplete
	}
	return frame.Apply(pushed[0], caller)
}
