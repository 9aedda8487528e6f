package testprog

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Folded is a profile in the folded format: the number of samples of each stack, root first.
type Folded map[string]int

// ReadFolded reads a file in the folded format.
func ReadFolded(t testing.TB, path string) Folded {
	t.Helper()
	return ParseFolded(t, ReadFile(t, path))
}

// ParseFolded reads text in the folded format.
func ParseFolded(t testing.TB, text string) Folded {
	t.Helper()
	stacks := Folded{}
	for line := range strings.Lines(text) {
		space := strings.LastIndexByte(line, ' ')
		count, err := strconv.Atoi(strings.TrimSpace(line[space+1:]))
		if err != nil || space < 0 {
			t.Fatalf("the folded line %q is bad", line)
		}
		stacks[line[:space]] += count
	}
	return stacks
}

// Total returns the number of samples.
func (f Folded) Total() (total int) {
	for _, count := range f {
		total += count
	}
	return total
}

// Share returns the samples of part as a fraction of those of f.
func (f Folded) Share(part Folded) float64 { return float64(part.Total()) / float64(max(f.Total(), 1)) }

func (f Folded) where(keep func(stack string) bool) Folded {
	kept := Folded{}
	for stack, count := range f {
		if keep(stack) {
			kept[stack] = count
		}
	}
	return kept
}

// runPattern matches a run of frames. In it "*" is any number of frames, a name that ends in "*" is
// any name that starts so, "^" is the root's caller and "$" the leaf's callee.
func runPattern(run string) *regexp.Regexp {
	var pattern strings.Builder
	pattern.WriteString(";")
	for frame := range strings.SplitSeq(run, ";") {
		if frame == "*" {
			pattern.WriteString("(?:[^;]*;)*")
		} else if prefix, ok := strings.CutSuffix(frame, "*"); ok {
			pattern.WriteString(regexp.QuoteMeta(prefix) + "[^;]*;")
		} else {
			pattern.WriteString(regexp.QuoteMeta(frame) + ";")
		}
	}
	return regexp.MustCompile(pattern.String())
}

// With returns the stacks that hold a run of frames, such as "^;_start;*;main;outer".
func (f Folded) With(run string) Folded {
	pattern := runPattern(run)
	return f.where(func(stack string) bool { return pattern.MatchString(";^;" + stack + ";$;") })
}

// Without returns the stacks that do not hold a run of frames.
func (f Folded) Without(run string) Folded {
	with := f.With(run)
	return f.where(func(stack string) bool { return with[stack] == 0 })
}

// Exact returns the stacks that are complete and hold no guess.
func (f Folded) Exact() Folded { return f.Without("[truncated*").Without("[guessed]") }

// String lists the most frequent stacks.
func (f Folded) String() string {
	const mostStacks, longestStack = 6, 500
	stacks := make([]string, 0, len(f))
	for stack := range f {
		stacks = append(stacks, stack)
	}
	slices.SortFunc(stacks, func(a, b string) int { return cmp.Compare(f[b], f[a]) })
	var out strings.Builder
	for _, stack := range stacks[:min(len(stacks), mostStacks)] {
		fmt.Fprintf(&out, "\n%6d %.*s", f[stack], longestStack, stack)
	}
	return out.String()
}

// A Recording says how to run "truestack record".
type Recording struct {
	Flags []string
	Env   []string // added to ours
	// Unprivileged runs it as nobody if we are root.
	Unprivileged bool
	// Enough says when the samples suffice. If it is nil, 300 do.
	Enough func(Folded) bool

	Stdout, Stderr string // of the last run
}

// Command returns the command that records with the given further arguments, and the folded
// profile that it will write.
func (r *Recording) Command(t testing.TB, args ...string) (cmd *exec.Cmd, folded string) {
	t.Helper()
	dir := TempDir(t)
	folded = filepath.Join(dir, "out.folded")
	cmd = exec.Command(Truestack(t), slices.Concat([]string{"record", "-o", folded}, r.Flags, args)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), r.Env...)
	if r.Unprivileged {
		if err := os.Chmod(dir, 0o777); err != nil {
			t.Fatal(err)
		}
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

// Attach records a running process.
func (r *Recording) Attach(t testing.TB, pid int) Folded {
	t.Helper()
	return r.until(t, func(seconds float64) []string { return []string{"-p", fmt.Sprint(pid), "-d", fmt.Sprint(seconds, "s")} })
}

// until records for longer and longer, since a busy machine gives few samples in a given time.
func (r *Recording) until(t testing.TB, args func(seconds float64) []string) Folded {
	t.Helper()
	var stacks Folded
	for seconds := 0.4; seconds < 60; seconds *= 3 {
		stacks = r.Run(t, args(seconds)...)
		if r.Enough != nil && r.Enough(stacks) || r.Enough == nil && stacks.Total() >= 300 {
			return stacks
		}
	}
	t.Fatalf("there were never enough samples:%v\n%s", stacks, r.Stderr)
	return nil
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
