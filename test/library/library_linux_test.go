// Package library_test uses the root package as a program would.
package library_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

func TestMain(m *testing.M) {
	if os.Getenv("TRUESTACK_TEST_AS_NOBODY") != "" {
		_, dumping := truestack.DumpProcess(os.Getppid(), truestack.Options{})
		_, recording := truestack.RecordProcess(context.Background(), os.Getppid(), truestack.RecordOptions{})
		_, waits := truestack.RecordCommand(context.Background(), exec.Command("true"), truestack.RecordOptions{Event: "offcpu"})
		_, heap := truestack.RecordCommand(context.Background(), exec.Command("true"), truestack.RecordOptions{Event: "heap"})
		for _, err := range []error{dumping, recording, waits, heap} {
			fmt.Println(errors.Is(err, truestack.ErrPermission), err)
		}
		return
	}
	testprog.Main(m)
}

func names(s stack.Stack) string {
	var list []string
	for _, frame := range s.Frames {
		list = append(list, frame.Name())
	}
	return strings.Join(list, " ")
}

func work(t *testing.T) string {
	return testprog.Compile(t, "gcc", "-O2", "-g", testprog.Testdata("report", "work.c"))
}

func TestCommandKeepsItsSettingsAndItsStatus(t *testing.T) {
	var out strings.Builder
	cmd := exec.Command("sh", "-c", `"$0" 200 0; echo "$GREETING"; pwd; exit 3`, work(t))
	cmd.Env, cmd.Dir, cmd.Stdout = []string{"GREETING=hello"}, "/", &out
	began := time.Now()
	p, err := truestack.RecordCommand(t.Context(), cmd, truestack.RecordOptions{Hz: 1999})
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 3 || out.String() != "hello\n/\n" {
		t.Fatalf("it gives %v and %q", err, &out)
	}
	path := t.TempDir() + "/a.pb.gz"
	if err := p.Write(path, stack.Filter{}); err != nil {
		t.Fatal(err)
	}
	saved, err := truestack.ReadProfile(path, truestack.ReadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	twice, err := truestack.Merge(p, saved)
	if err != nil {
		t.Fatal(err)
	}
	spent := func(p *truestack.Profile) (sum time.Duration) {
		last := began
		for s := range p.Samples(stack.Filter{}) {
			if s.Time.Before(last) || s.Time.After(time.Now()) {
				t.Fatalf("a sample at %v follows one at %v", s.Time, last)
			}
			last = s.Time
			if s.Stack.Exact() && s.Process == "prog" && strings.Contains(names(s.Stack), "parse_rows main") {
				sum += time.Duration(s.Value)
			}
		}
		return sum
	}
	if once := spent(p); once < 100*time.Millisecond || spent(saved) != once || spent(twice) != 2*once {
		t.Errorf("of 200 ms it has %v, the file %v, and their sum %v", once, spent(saved), spent(twice))
	}
}

func TestContextEndsARecording(t *testing.T) {
	prog := work(t)
	running := exec.Command(prog, "1e9", "0")
	testprog.Start(t, running)
	started := exec.Command(prog, "1e9", "0")
	for _, record := range []func(context.Context) (*truestack.Profile, error){
		func(ctx context.Context) (*truestack.Profile, error) {
			return truestack.RecordProcess(ctx, running.Process.Pid, truestack.RecordOptions{})
		},
		func(ctx context.Context) (*truestack.Profile, error) {
			started = exec.Command(prog, "1e9", "0")
			return truestack.RecordCommand(ctx, started, truestack.RecordOptions{})
		},
	} {
		testprog.WaitFor(t, "a sample", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
			defer cancel()
			p, err := record(ctx)
			if err != nil {
				t.Fatal(err)
			}
			for s := range p.Samples(stack.Filter{}) {
				if strings.Contains(names(s.Stack), "parse_rows main") {
					return true
				}
			}
			return false
		})
	}
	if status, err := procfs.ReadStatus(running.Process.Pid); err != nil || status.State != 'R' || started.ProcessState == nil {
		t.Errorf("the process is %+v (%v), and the command %v", status, err, started.ProcessState)
	}
}

func TestContextEndsACommandWhoseChildHoldsItsPipe(t *testing.T) {
	t.Parallel()
	for _, isTied := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		held, release, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer held.Close()
		defer release.Close() // which ends the child
		cmd := exec.Command("sh", "-c", "cat <&3 & echo started; wait")
		if isTied { // it then dies of the context before the recording ends
			cmd = exec.CommandContext(ctx, "sh", "-c", "echo started; exec cat <&3")
		}
		cmd.ExtraFiles, cmd.Stdout = []*os.File{held}, cancelOnWrite(cancel)
		if p, err := truestack.RecordCommand(ctx, cmd, truestack.RecordOptions{}); p == nil || err != nil {
			t.Errorf("%v gives %v", cmd, err)
		}
	}
}

type cancelOnWrite func()

func (cancel cancelOnWrite) Write(data []byte) (int, error) {
	cancel()
	return len(data), nil
}

func TestCommandThatCannotStartSaysWhy(t *testing.T) {
	elsewhere := exec.Command("true")
	elsewhere.Dir = t.TempDir() + "/gone"
	for cmd, kind := range map[*exec.Cmd]error{
		exec.Command("no-such-command"): exec.ErrNotFound, exec.Command(testprog.WriteFile(t, "notes", "")): truestack.ErrPermission, elsewhere: os.ErrNotExist,
	} {
		if _, err := truestack.RecordCommand(t.Context(), cmd, truestack.RecordOptions{}); !errors.Is(err, kind) || !strings.Contains(err.Error(), cmd.Dir) {
			t.Errorf("%v gives %v, want %v", cmd, err, kind)
		}
	}
}

func TestHostsLargeHeapForcesNoCollection(t *testing.T) {
	untouched := make([]byte, 1100<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	cmd := exec.Command("sh", "-c", `"$0" 50 0; sleep 5.3`, work(t)) // memory is looked at every five seconds
	if _, err := truestack.RecordCommand(t.Context(), cmd, truestack.RecordOptions{}); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	runtime.KeepAlive(untouched)
	if forced := after.NumForcedGC - before.NumForcedGC; forced > 0 {
		t.Errorf("it has forced %d", forced)
	}
}

func TestNilAndZeroArguments(t *testing.T) {
	if _, err := truestack.RecordCommand(t.Context(), nil, truestack.RecordOptions{}); err == nil {
		t.Error("a nil command was recorded")
	}
	if _, err := truestack.Merge(nil); err == nil {
		t.Error("a nil profile was merged")
	}
	t.Chdir(filepath.Dir(testprog.WriteFile(t, "-", "main;a 2\n")))
	p, err := truestack.ReadProfile("-", truestack.ReadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var zero truestack.Profile
	sum, err := truestack.Merge(&zero, p, &zero)
	if err != nil || len(slices.Collect(sum.Samples(stack.Filter{}))) != 1 || zero.Write("zero.html", stack.Filter{}) != nil {
		t.Errorf("the zero profile gives %v", err)
	}
}

func TestOnlyADamagedProfileIsOfAKnownFormat(t *testing.T) {
	p, err := truestack.ReadProfile(testprog.WriteFile(t, "a.folded", "main;a 2\n"), truestack.ReadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	others := []string{testprog.WriteFile(t, "stack", "x86-64\x00\x00\x01\x00"), testprog.WriteFile(t, "notes", "Notes\nof day 2\n")}
	for _, suffix := range []string{".html", ".svg", ".txt", ".speedscope.json", ".cpuprofile"} {
		others = append(others, t.TempDir()+"/view"+suffix)
		if err := p.Write(others[len(others)-1], stack.Filter{}); err != nil {
			t.Fatal(err)
		}
	}
	for _, path := range others {
		if _, err := truestack.ReadProfile(path, truestack.ReadOptions{}); !errors.Is(err, truestack.ErrFormat) {
			t.Errorf("%s gives %v", path, err)
		}
	}
	for _, damaged := range []string{"main;a 2\nmain;b\n", `{"frames":[],"end":"complete"}` + "\n{}\n", "\x0a\x04\x08\x01\x10\x02\x12\x7f\x00"} {
		if _, err := truestack.ReadProfile(testprog.WriteFile(t, "damaged", damaged), truestack.ReadOptions{}); err == nil || errors.Is(err, truestack.ErrFormat) {
			t.Errorf("%q gives %v", damaged, err)
		}
	}
}

func TestErrorsMatchTheirKinds(t *testing.T) {
	want := func(kind error, err error) {
		t.Helper()
		for _, each := range []error{truestack.ErrPermission, truestack.ErrNoProcess, truestack.ErrFormat, truestack.ErrWrongBinary} {
			if errors.Is(err, each) != errors.Is(each, kind) {
				t.Errorf("%v: want it to match %v alone", err, kind)
			}
		}
	}
	const unused = 1<<22 + 1
	_, err := truestack.DumpProcess(unused, truestack.Options{})
	want(truestack.ErrNoProcess, err)
	_, err = truestack.RecordProcess(t.Context(), unused, truestack.RecordOptions{})
	want(truestack.ErrNoProcess, err)
	prog := work(t)
	for _, path := range []string{testprog.WriteFile(t, "notes", "\x00\x01 neither"), testprog.WriteFile(t, "empty", ""), prog} {
		_, err = truestack.DumpFile(path, truestack.Options{})
		want(truestack.ErrFormat, err)
		_, err = truestack.ReadProfile(path, truestack.ReadOptions{})
		want(truestack.ErrFormat, err)
	}
	sleeper := exec.Command("sleep", "600")
	testprog.Start(t, sleeper)
	_, err = truestack.DumpFile(testprog.Gcore(t, fmt.Sprint(sleeper.Process.Pid)), truestack.Options{ELF: prog})
	want(truestack.ErrWrongBinary, err)

	testprog.NeedRoot(t)
	self := testprog.TempDir(t) + "/test"
	testprog.Run(t, "", "install", os.Args[0], self)
	nobody := exec.Command(self)
	nobody.Env = append(os.Environ(), "TRUESTACK_TEST_AS_NOBODY=1")
	testprog.DropPrivilege(nobody)
	if said := testprog.Output(t, nobody); strings.Count("\n"+said, "\ntrue ") != 4 {
		t.Errorf("another user gets:\n%s", said)
	}
}
