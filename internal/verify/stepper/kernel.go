//go:build linux && amd64

package stepper

import (
	"encoding/binary"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture/ptrace"
)

const (
	syscallStop = unix.SIGTRAP | 0x80

	// The si_code of a SIGTRAP: from the program's own int3, and on stepping into a signal handler.
	codeKernel         = 0x80
	codeHandlerEntered = int32(unix.SIGTRAP)

	// In the struct rt_sigframe that a handler starts with.
	savedSPOffset = 8 + 40 + 15*8
	savedPCOffset = savedSPOffset + 8
)

// userRegs is struct user_regs_struct.
type userRegs [27]uint64

func (r *userRegs) pc() uint64            { return r[16] }
func (r *userRegs) is64Bit() bool         { return r[17] != 0x23 }
func (r *userRegs) sp() uint64            { return r[19] }
func (r *userRegs) threadPointer() uint64 { return r[21] }

// changedMappings reports whether the thread has just made a system call that may have.
func (r *userRegs) changedMappings() bool {
	const mmap, mprotect, munmap, mremap, shmat, shmdt, pkeyMprotect = 9, 10, 11, 25, 30, 67, 329
	switch r[15] {
	case mmap, mprotect, munmap, mremap, shmat, shmdt, pkeyMprotect:
		return true
	}
	return false
}

func (r *userRegs) read(id int) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, unix.PTRACE_GETREGS, uintptr(id), 0, uintptr(unsafe.Pointer(r)), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func signalCode(id int) (int32, error) {
	info, err := ptrace.SignalInfo(id)
	return info.Code, err
}

// setBreakpoint uses the first debug register. An address of 0 turns it off.
func setBreakpoint(id int, addr uint64) error {
	const debugRegisters, control = 848, 7 * 8 // in struct user
	if err := ptrace.Request(unix.PTRACE_POKEUSR, id, debugRegisters, uintptr(addr)); err != nil {
		return err
	}
	return ptrace.Request(unix.PTRACE_POKEUSR, id, debugRegisters+control, uintptr(min(addr, 1)))
}

// ReadAt implements verify.Target.
func (p *Process) ReadAt(data []byte, addr int64) (int, error) {
	return ptrace.Memory(p.stop.Thread).ReadAt(data, addr)
}

func (p *Process) word(addr uint64) uint64 {
	var word [8]byte
	_, _ = p.ReadAt(word[:], int64(addr)) // an unreadable word is 0
	return binary.LittleEndian.Uint64(word[:])
}

// muteStops spares us a SIGCHLD for every step, which costs as much as the check of its stack.
var muteStops = sync.OnceFunc(func() {
	const noChildStop, maskSize = 1, 8 // SA_NOCLDSTOP
	var action struct{ handler, flags, restorer, mask uint64 }
	if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGCHLD), 0, uintptr(unsafe.Pointer(&action)), maskSize, 0, 0); errno == 0 {
		action.flags |= noChildStop
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGCHLD), uintptr(unsafe.Pointer(&action)), 0, maskSize, 0, 0)
	}
})
