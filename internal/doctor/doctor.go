//go:build linux

// Package doctor tries what truestack needs from the kernel, and says how to get what is missing.
package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/capture/halting"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/capture/ptrace"
	"github.com/truestack-dev/truestack/internal/format/kallsyms"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/probe"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/symbols/cache"
)

// A Finding is an ability, and why it is missing if it is.
type Finding struct {
	Ability string
	Err     error
}

// Examine returns the findings. Without the first, a plain "truestack record" fails.
func Examine() []Finding {
	noPerf := perfevent.CheckAccess()
	withPerf := func(err error) error {
		if noPerf != nil {
			return errors.New("it needs perf events, as above")
		}
		return err
	}
	noBPF := checkBPF()
	withBPF := func(err error) error {
		if err == nil && noBPF != nil {
			err = errors.New("it needs eBPF, as above")
		}
		return withPerf(err)
	}
	return []Finding{
		{"record your own programs", noPerf},
		{"record whole stacks with eBPF: over 64 KiB, signal stacks, cgo", withPerf(noBPF)},
		{"record by halting threads, for interpreters without eBPF (--capture ptrace)", halting.CheckAccess()},
		{"record kernel time and waits (-e offcpu, -e wall)", withPerf(perfevent.Switches(1).Check())},
		{"name kernel frames", kernelNames()},
		{"record a cgroup or the whole machine (--cgroup, -a)", withPerf(perfevent.CheckMachineAccess())},
		{"walk and name other users' programs", othersPrograms()},
		{"sample hardware counters (-e cycles)", withPerf(perfevent.Counter{Type: unix.PERF_TYPE_HARDWARE, Config: unix.PERF_COUNT_HW_CPU_CYCLES, Hz: 99}.Check())},
		{"probe functions (-e uprobe, -e usdt)", withBPF(probe.CheckUprobes())},
		{"probe tracepoints (-e tracepoint)", withBPF(probe.CheckTracepoints())},
		{"probe kernel functions (-e kprobe)", withBPF(probe.CheckKprobes())},
		{"dump running processes", cmp.Or(ptraceScope(), ptrace.CheckChildren())},
		{"keep symbol indexes and downloads in a cache", cache.Check()},
	}
}

func checkBPF() error {
	sampler, err := bpf.Load(bpf.Options{StackLimit: bpf.DefaultStackLimit})
	switch {
	case err == nil:
		return sampler.Close()
	case errors.Is(err, bpf.ErrNotPermitted):
		return err
	}
	return fmt.Errorf("%w; use a kernel built with CONFIG_BPF_SYSCALL and CONFIG_DEBUG_INFO_BTF", err)
}

func othersPrograms() error {
	readsFiles := procfs.Capable(unix.CAP_DAC_READ_SEARCH) || procfs.Capable(unix.CAP_DAC_OVERRIDE)
	if readsFiles && procfs.Capable(unix.CAP_SYS_PTRACE) {
		return nil
	}
	return errors.New("their mappings and files are closed to this user; run as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH")
}

func kernelNames() error {
	if kallsyms.Running().Base != 0 {
		return nil
	} else if _, err := os.Stat(kallsyms.RunningList); err != nil {
		return errors.New("there is no /proc/kallsyms; mount /proc, or use a kernel built with CONFIG_KALLSYMS")
	} else if level, _ := procfs.Setting("kernel.kptr_restrict"); level > 1 {
		return errors.New("the kernel hides its addresses from everyone; 'sudo sysctl kernel.kptr_restrict=1' shows them to root")
	}
	return errors.New("the kernel hides its addresses from this user; run as root or with CAP_SYSLOG")
}

func ptraceScope() error {
	switch scope, _ := procfs.Setting("kernel.yama.ptrace_scope"); {
	case scope > 2:
		return errors.New("kernel.yama.ptrace_scope is 3, which forbids it until the next boot; dump a core file")
	case scope > 0 && !procfs.Capable(unix.CAP_SYS_PTRACE):
		return fmt.Errorf("kernel.yama.ptrace_scope is %d; run as root or with CAP_SYS_PTRACE, or 'sudo sysctl kernel.yama.ptrace_scope=0'", scope)
	}
	return nil
}

// Write writes a line for each finding, and under each failure its cause and remedy.
func Write(w io.Writer, findings []Finding, color terminal.Color) error {
	var system unix.Utsname
	_ = unix.Uname(&system) // it cannot fail
	var text strings.Builder
	fmt.Fprintf(&text, "Linux %s on %s, user %d\n\n", terminal.Text(unix.ByteSliceToString(system.Release[:])), unix.ByteSliceToString(system.Machine[:]), os.Geteuid())
	for _, f := range findings {
		if f.Err == nil {
			fmt.Fprintf(&text, "%s  %s\n", color.Paint(terminal.Green, "yes"), f.Ability)
		} else {
			fmt.Fprintf(&text, "%s  %s\n     %s\n", color.Paint(terminal.Yellow, " no"), f.Ability, terminal.Text(f.Err.Error()))
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}
