package testprog

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Result is what one run of truestack gave.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Try runs truestack, with nothing on its standard input if stdin is nil.
func Try(t testing.TB, stdin io.Reader, args ...string) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(Truestack(t), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Succeed runs truestack, and fails the test if that fails.
func Succeed(t testing.TB, args ...string) Result {
	t.Helper()
	r := Try(t, nil, args...)
	if r.Status != 0 {
		t.Fatalf("truestack %v: status %d\n%s%s", args, r.Status, r.Stdout, r.Stderr)
	}
	return r
}

// Refuse fails the test unless truestack fails with one line that holds some text.
func Refuse(t testing.TB, want string, args ...string) {
	t.Helper()
	if r := Try(t, nil, args...); r.Status == 0 || !strings.Contains(r.Stderr, want) || strings.Count(r.Stderr, "\n") != 1 {
		t.Errorf("truestack %v: want one line with %q, got status %d and:\n%s", args, want, r.Status, r.Stderr)
	}
}

// Report runs "truestack report", and returns the stacks and the standard error.
func Report(t testing.TB, args ...string) (Folded, string) {
	t.Helper()
	r := Succeed(t, append([]string{"report", "--format", "folded"}, args...)...)
	return ParseFolded(t, r.Stdout), r.Stderr
}

// WriteFile writes a file into a new folder that any user can read, and returns its path.
func WriteFile(t testing.TB, name, contents string) string {
	t.Helper()
	path := filepath.Join(TempDir(t), name)
	if err := os.WriteFile(path, []byte(contents), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// ReadFile returns the contents of a file.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// Dumped is the JSON of "truestack dump".
type Dumped struct {
	Signal                     string
	Notes                      []string
	Deadlocks                  [][]int
	Threads, Goroutines, Tasks []DumpedThread
}

// A DumpedThread is a thread or a goroutine.
type DumpedThread struct {
	ID, TID                  int
	Name, State, Signal, End string
	Depth                    int
	Frames                   []DumpedFrame
	Fault                    struct{ Cause, Address, PC string }
	Overflow                 struct {
		Limit string
		Bytes int
	} `json:"stack_overflow"`
	Progress string
	WaitsFor DumpedLock `json:"waits_for"`
	Syscall  struct {
		Name, Path, Socket, Peer string
		FD                       int
	}
}

// A DumpedLock is what a thread waits for.
type DumpedLock struct {
	Kind, Address, Name string
	Owner               int
	NoOwner             string `json:"no_owner"`
	Timed               bool
}

// A DumpedFrame is a logical frame.
type DumpedFrame struct {
	PC, Function, File, Module, Kind, Via string
	Exception                             string
	Line                                  int
	Column                                int
	Inlined, Guessed, Async               bool
	TailCall                              bool `json:"tail_call"`
	LostTailCalls                         bool `json:"lost_tail_calls"`
	Generated                             *struct {
		File         string
		Line, Column int
	}
}

// Dump runs "truestack dump".
func Dump(t testing.TB, args ...string) Dumped {
	t.Helper()
	return ParseDump(t, Succeed(t, append([]string{"dump", "--format", "json"}, args...)...).Stdout)
}

// ParseDump also checks that each depth is the number of frames.
func ParseDump(t testing.TB, text string) (d Dumped) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &d); err != nil {
		t.Fatalf("%v in %.1000s", err, text)
	}
	for _, thread := range slices.Concat(d.Threads, d.Goroutines, d.Tasks) {
		if thread.Depth != len(thread.Frames) {
			t.Errorf("a depth of %d has %d frames", thread.Depth, len(thread.Frames))
		}
	}
	return d
}

// Fold counts the stacks of some threads, with the markers of the folded format.
func Fold(threads ...DumpedThread) Folded {
	stacks := Folded{}
	for _, thread := range threads {
		var names []string
		if thread.End != "complete" {
			names = append(names, "[truncated: "+thread.End+"]")
		}
		for _, frame := range slices.Backward(thread.Frames) {
			names = append(names, frame.Function)
			if frame.Async {
				names = append(names, "[async]")
			}
			if frame.Guessed {
				names = append(names, "[guessed]")
			}
		}
		stacks[strings.Join(names, ";")]++
	}
	return stacks
}

// Want fails the test unless exactly that many stacks are exact and hold a run of frames.
func (f Folded) Want(t testing.TB, count int, run string) {
	t.Helper()
	if got := f.With(run).Exact().Total(); got != count {
		t.Errorf("want %d exact stacks with %s, got %d of:%v", count, run, got, f)
	}
}

// WantNone is stricter than Want: a wrong name is wrong in a stack that is cut or guessed, too.
func (f Folded) WantNone(t testing.TB, runs ...string) {
	t.Helper()
	for _, run := range runs {
		if found := f.With(run); found.Total() > 0 {
			t.Errorf("%d of %d samples hold %s:%v", found.Total(), f.Total(), run, found)
		}
	}
}

// WantShare fails the test unless at least that share of the samples are exact and hold a run of frames.
func (f Folded) WantShare(t testing.TB, run string, least float64) {
	t.Helper()
	share := f.Share(f.With(run).Exact())
	t.Logf("%.2f%% of %d samples are exact and hold %s", 100*share, f.Total(), run)
	if share < least {
		t.Errorf("want %.1f%%; these are not:%v%v", 100*least, f.Without(run), f.With(run).With("[*"))
	}
}

// Await starts a program, and returns what it has printed up to a line that says "ready".
func Await(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	Start(t, cmd)
	var text string
	WaitFor(t, "a program to be ready", func() bool {
		var ready bool
		text, _, ready = strings.Cut(ReadFile(t, out.Name()), "ready\n")
		return ready
	})
	return text
}
