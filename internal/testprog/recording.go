package testprog

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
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

	Stdout, Stderr string  // of the last run
	seconds        float64 // for which the last run that had enough samples lasted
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

// Cgroup records one.
func (r *Recording) Cgroup(t testing.TB, name string) Folded {
	t.Helper()
	return r.until(t, func(seconds float64) []string { return []string{"--cgroup", name, "-d", fmt.Sprint(seconds, "s")} })
}

// Attach records a running process.
func (r *Recording) Attach(t testing.TB, pid int) Folded {
	t.Helper()
	return r.until(t, func(seconds float64) []string { return []string{"-p", fmt.Sprint(pid), "-d", fmt.Sprint(seconds, "s")} })
}

func (r *Recording) until(t testing.TB, args func(seconds float64) []string) Folded {
	t.Helper()
	isDone := false
	defer func() {
		if !isDone {
			t.Log(r.Stderr)
		}
	}()
	stacks := Until(t, cmp.Or(r.FirstTry, 0.4), r.hasEnough, func(try float64) Folded {
		r.seconds = try
		return r.Run(t, args(math.Round(try*100)/100)...)
	})
	isDone = true
	return stacks
}

// Needed takes what the last recording gave. It returns a good FirstTry for another like it, on a machine as busy.
func (r *Recording) Needed(stacks Folded) float64 { return r.seconds * stretch(stacks, r.hasEnough) }

func (r *Recording) hasEnough(stacks Folded) bool {
	if r.Enough == nil {
		return stacks.Total() >= 300
	}
	return r.Enough(stacks)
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
