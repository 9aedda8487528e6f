//go:build linux

package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/format/kallsyms"
	"github.com/truestack-dev/truestack/internal/procfs"
)

const eventSources = "/sys/bus/event_source/devices/"

// CheckKprobes says why this kernel cannot probe its own functions.
func CheckKprobes() error {
	if _, err := os.Stat(eventSources + "kprobe"); err != nil {
		return errors.New("this kernel has no kprobes; use a tracepoint, or a kernel built with CONFIG_KPROBE_EVENTS")
	}
	return nil
}

// CheckUprobes says why we cannot probe those of programs.
func CheckUprobes() error {
	text, err := os.ReadFile(eventSources + "uprobe/type")
	if err != nil {
		return errors.New("this kernel has no uprobes; use one built with CONFIG_UPROBE_EVENTS")
	}
	kind, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	if err != nil {
		return fmt.Errorf("cannot read the kernel's number for uprobes: %w", err)
	}
	// Which capability it takes differs between kernels. They check it before they miss the file's name.
	attr := unix.PerfEventAttr{Type: uint32(kind), Size: unix.PERF_ATTR_SIZE_VER1, Bits: unix.PerfBitDisabled}
	fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	switch {
	case err == nil:
		return unix.Close(fd)
	case !errors.Is(err, fs.ErrPermission):
		return nil
	case procfs.Capable(unix.CAP_SYS_ADMIN):
		return errors.New("a security policy forbids uprobes; allow the system call perf_event_open, and run outside any user namespace")
	}
	return failure.New(failure.ErrPermission, "a uprobe needs root with CAP_SYS_ADMIN, and CAP_BPF and CAP_PERFMON are not enough; use sudo, or in a container add CAP_SYS_ADMIN")
}

// CheckTracepoints says why the kernel's tracepoints cannot be listed.
func CheckTracepoints() error {
	root, err := openTracefs()
	if err != nil {
		return err
	}
	return root.Close()
}

// KernelFunction returns a probe on a kernel function's first instruction.
func KernelFunction(r Request) (*bpf.Probe, error) {
	if err := CheckKprobes(); err != nil {
		return nil, err
	}
	weight, err := r.registerWeight(cArguments)
	if err != nil {
		return nil, err
	}
	list, err := os.Open(kallsyms.RunningList)
	if err != nil {
		return nil, err
	}
	defer list.Close()
	others := suggestions{wanted: r.Name}
	for name := range kallsyms.Functions(list) {
		if name == r.Name {
			return &bpf.Probe{KernelFunction: r.Name, Sites: []bpf.Site{{Weight: weight}}}, nil
		}
		others.consider(name)
	}
	return nil, fmt.Errorf("this kernel has no function %s%s", r.Name, others.hint())
}
