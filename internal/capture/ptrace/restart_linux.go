package ptrace

import (
	"debug/elf"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture/machine"
)

// canRestart says whether a tracer can have a failed call made again. On x86 the kernel looks at the
// result after the stop. On arm64 it has looked before, and the result has replaced the first argument.
const canRestart = runtime.GOARCH == "amd64"

// restart takes back the EINTR that stopping a thread gave it. The kernel then makes the call again,
// unless it runs a signal's handler first, after which the thread gets its EINTR as it should.
func restart(tid int, stop *unix.Siginfo) {
	switch unix.Signal(stop.Signo) {
	case unix.SIGSTOP, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU:
		return // job control would have ended the call without us
	}
	// These are in our own struct user, which is how a 32-bit thread's registers are reached too.
	const resultOffset, numberOffset = 10 * 8, 15 * 8
	var result, number int64
	if requestInto(unix.PTRACE_PEEKUSR, tid, resultOffset, unsafe.Pointer(&result)) != nil || result != -int64(unix.EINTR) {
		return
	}
	if requestInto(unix.PTRACE_PEEKUSR, tid, numberOffset, unsafe.Pointer(&number)) != nil {
		return
	}
	cpu, wordSize := elf.EM_X86_64, 8
	if general, _ := Registers(tid, make([]byte, 512)); len(general) < int(generalSize) {
		cpu, wordSize = elf.EM_386, 4 // which numbers its calls differently
	}
	m, _ := machine.Find(cpu, wordSize) // both are known
	// Not every call can be made twice: close has taken effect when it fails.
	if _, listed := fragileCalls[m.CallName(int(number))]; listed {
		restartUnlessHandled := -514                                                       // ERESTARTNOHAND
		_ = Request(unix.PTRACE_POKEUSR, tid, resultOffset, uintptr(restartUnlessHandled)) // it fails only for a thread that was killed
	}
}
