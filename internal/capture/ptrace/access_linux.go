package ptrace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// CheckChildren says why we may not halt even our own children.
func CheckChildren() error {
	if err := checkPolicy(); err != nil {
		return err
	}
	scope, _ := procfs.Setting("kernel.yama.ptrace_scope")
	if scope > 2 || scope == 2 && !procfs.Capable(unix.CAP_SYS_PTRACE) {
		return failure.Of(failure.ErrPermission, fmt.Errorf("kernel.yama.ptrace_scope is %d, which forbids it to this user", scope))
	}
	return nil
}

func checkPolicy() error {
	// We trace nothing, so a kernel that looks at the request finds no such tracee.
	requestErr := Request(unix.PTRACE_INTERRUPT, os.Getpid(), 0, 0)
	if !errors.Is(requestErr, unix.ESRCH) || isClosed(os.Getpid()) {
		return failure.New(failure.ErrPermission, "a security policy forbids ptrace; allow the system calls ptrace and process_vm_readv")
	}
	return nil
}

// CheckProcess says why a thread could not be halted now. It does not disturb it.
func CheckProcess(tid int) error {
	if other, _ := procfs.TracerOf(tid); other != 0 || isClosed(tid) {
		return whyRefused(tid, unix.EPERM)
	}
	return nil
}

// isClosed reports whether we may not read a thread's memory, which takes the same right as to trace it.
func isClosed(tid int) bool {
	_, err := Memory(tid).ReadAt(make([]byte, 1), 0)
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENOSYS)
}

// whyRefused gives an error that [procfs.IsGone] accepts for a thread that has merely ended.
func whyRefused(tid int, cause error) error {
	if status, err := procfs.ReadStatus(tid); err != nil || status.Exited() {
		return unix.ESRCH
	}
	if other, _ := procfs.TracerOf(tid); other != 0 {
		return tracedBy(other)
	}
	if errors.Is(cause, fs.ErrPermission) {
		return NotPermitted()
	}
	return cause
}

func tracedBy(other int) error {
	return fmt.Errorf("process %d is tracing it; detach that debugger first", other)
}

// NotPermitted explains why a process may not be traced.
func NotPermitted() error {
	if err := checkPolicy(); err != nil {
		return err
	}
	const remedy = "run as root or with CAP_SYS_PTRACE"
	switch scope, _ := procfs.Setting("kernel.yama.ptrace_scope"); {
	case scope >= 3:
		return failure.New(failure.ErrPermission, "kernel.yama.ptrace_scope is 3, which forbids all tracing; dump a core file instead")
	case scope > 0:
		return failure.Of(failure.ErrPermission, fmt.Errorf("it belongs to another user, or kernel.yama.ptrace_scope=%d forbids tracing it; %s", scope, remedy))
	}
	return failure.New(failure.ErrPermission, "it belongs to another user, or tracing is not permitted here; "+remedy)
}
