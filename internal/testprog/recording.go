package testprog

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// A Recording says how to run "truestack record".
type Recording struct {
	Flags []string
	Env   []string // added to ours
	// Unprivileged runs it as nobody if we are root.
	Unprivileged bool
	// Enough says when the samples suffice. If it is nil, 300 do.
	Enough func(Folded) bool
	// FirstTry, in seconds, spares the recordings that are bound to be too short. It is 0.4 if unset.
	FirstTry float64

	Stdout, Stderr string // of the last run
}

// WithBPF returns a recording that needs root.
func WithBPF(t testing.TB, flags ...string) Recording {
	t.Helper()
	NeedRoot(t)
	return Recording{Flags: append([]string{"--capture", "bpf"}, flags...)}
}

// EachPlanRunner runs a test with each capture that copies what a plan asks for.
func EachPlanRunner(t *testing.T, test func(*testing.T, Recording)) {
	t.Run("bpf", func(t *testing.T) { test(t, WithBPF(t)) })
	t.Run("ptrace", func(t *testing.T) { test(t, Recording{Flags: []string{"--capture", "ptrace"}}) })
}

// Command returns the command that records with the given further arguments, and the folded
// profile that it will write.
func (r *Recording) Command(t testing.TB, args ...string) (cmd *exec.Cmd, folded string) {
	t.Helper()
	dir := WritableDir(t)
	folded = filepath.Join(dir, "out.folded")
	cmd = exec.Command(Truestack(t), slices.Concat([]string{"record", "-o", folded}, r.Flags, args)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), r.Env...)
	if r.Unprivileged {
		DropPrivilege(cmd)
	}
	return cmd, folded
}

// DropPrivilege makes a command run as nobody if we are root.
func DropPrivilege(cmd *exec.Cmd) {
	const nobody = 65534
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
}

// Spin records a command whose last argument, which Spin adds, is how many seconds it runs for.
func (r *Recording) Spin(t testing.TB, command ...string) Folded {
	t.Helper()
	return r.until(t, func(seconds float64) []string {
		return slices.Concat([]string{"--"}, command, []string{fmt.Sprint(seconds)})
	})
}

// Outlast is like [Recording.Spin], but the command is still running when the recording ends. That is for
// tests of what cannot be read once a process has gone.
func (r *Recording) Outlast(t testing.TB, command ...string) Folded {
	t.Helper()
	return r.until(t, func(seconds float64) []string {
		return slices.Concat([]string{"-d", fmt.Sprint(seconds, "s"), "--"}, command, []string{"600"})
	})
}

// Attach records a running process.
func (r *Recording) Attach(t testing.TB, pid int) Folded {
	t.Helper()
	return r.until(t, func(seconds float64) []string { return []string{"-p", fmt.Sprint(pid), "-d", fmt.Sprint(seconds, "s")} })
}

// until records for longer and longer, since a busy machine gives few samples in a given time.
func (r *Recording) until(t testing.TB, args func(seconds float64) []string) Folded {
	t.Helper()
	var stacks Folded
	for seconds := cmp.Or(r.FirstTry, 0.4); seconds < 60; seconds *= r.shortfall(stacks) {
		stacks = r.Run(t, args(seconds)...)
		if r.hasEnough(stacks) {
			return stacks
		}
	}
	t.Fatalf("there were never enough samples:%v\n%s", stacks, r.Stderr)
	return nil
}

func (r *Recording) hasEnough(stacks Folded) bool {
	if r.Enough == nil {
		return stacks.Total() >= 300
	}
	return r.Enough(stacks)
}

// shortfall returns how many times as long the next try is to be. Most tries that fail come close.
func (r *Recording) shortfall(stacks Folded) float64 {
	halfAgain := Folded{}
	for stack, count := range stacks {
		halfAgain[stack] = count + count/2
	}
	if r.hasEnough(halfAgain) {
		return 1.8
	}
	return 3
}

// Run records once, with the given further arguments.
func (r *Recording) Run(t testing.TB, args ...string) Folded {
	t.Helper()
	cmd, folded := r.Command(t, args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	r.Stdout, r.Stderr = stdout.String(), stderr.String()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, r.Stdout, r.Stderr)
	}
	return ReadFolded(t, folded)
}

// HoldsAll is for [Recording.Enough]: each run must be in at least so many samples.
func HoldsAll(least int, runs ...string) func(Folded) bool {
	return func(f Folded) bool {
		return !slices.ContainsFunc(runs, func(run string) bool { return f.With(run).Total() < least })
	}
}
