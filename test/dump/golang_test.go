package dump_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func buildGo(t *testing.T, toolchain string, env []string, flags ...string) string {
	t.Helper()
	return testprog.GoFixture(t, toolchain, testprog.Testdata("dump", "goroutines"), env, flags...)
}

var (
	heading  = regexp.MustCompile(`(?m)^goroutine (\d+) .*\[([^\],]+)`)
	position = regexp.MustCompile(`(?m)^\t(\S+\.(?:go|s):\d+)`)
)

// compareGoroutines holds a dump against the runtime's own traces, by state, file and line.
func compareGoroutines(t *testing.T, printed string, d testprog.Dumped) {
	t.Helper()
	compared := 0
	for trace := range strings.SplitSeq(printed, "\n\n") {
		match := heading.FindStringSubmatch(trace)
		// The others may have moved on since.
		trace, _, _ = strings.Cut(trace, "created by")
		if match == nil || strings.HasPrefix(match[2], "runn") || !strings.Contains(trace, "\nmain.") {
			continue
		}
		id, _ := strconv.Atoi(match[1])
		i := slices.IndexFunc(d.Goroutines, func(g testprog.DumpedThread) bool { return g.ID == id })
		if i < 0 {
			t.Fatalf("goroutine %d is missing", id)
		}
		var want, got []string
		for _, line := range position.FindAllStringSubmatch(trace, -1) {
			want = append(want, line[1])
		}
		for _, f := range d.Goroutines[i].Frames {
			if f.Kind == "go" || f.Kind == "trampoline" {
				got = append(got, fmt.Sprintf("%s:%d", f.File, f.Line))
			}
		}
		// The runtime leaves some of its own frames out, and starts a system call at its entry.
		own := func(s string) bool { return !strings.Contains(s, "/goroutines/") }
		got, want = slices.DeleteFunc(got, own), slices.DeleteFunc(want, own)
		if g := d.Goroutines[i]; g.State != match[2] || g.End != "complete" || !slices.Equal(got, want) {
			t.Errorf("goroutine %d is %s and %s at %v; the runtime says %s at %v", id, g.State, g.End, got, match[2], want)
		}
		if lock := d.Goroutines[i].WaitsFor; (match[2] == "sync.Mutex.Lock") != (lock == testprog.DumpedLock{Kind: "mutex", NoOwner: "not-recorded"}) {
			t.Errorf("goroutine %d is in %s, and waits for %+v", id, match[2], lock)
		}
		compared++
	}
	if compared < 11 {
		t.Errorf("only %d goroutines were compared:\n%s", compared, printed)
	}
	callers, _, _ := strings.Cut(printed, "\n")
	names := strings.Fields(callers)
	slices.Reverse(names)
	testprog.Fold(d.Goroutines...).Want(t, 1, "^;"+strings.Join(names, ";"))
}

func TestGoroutines(t *testing.T) {
	testprog.Each(t, "TRUESTACK_TEST_GO", "go", func(t *testing.T, toolchain string) {
		for name, prog := range map[string]string{
			"stripped": buildGo(t, toolchain, []string{"CGO_ENABLED=0"}, "-ldflags=-s -w"),
			"cgo":      buildGo(t, toolchain, []string{"CGO_ENABLED=1"}),
		} {
			t.Run(name, func(t *testing.T) {
				cmd := exec.Command(prog)
				printed := testprog.Await(t, cmd)
				compareGoroutines(t, printed, testprog.Dump(t, fmt.Sprint(cmd.Process.Pid)))
				_ = cmd.Process.Kill()

				core, printed := crash(t, prog, "crash")
				printed, _, _ = strings.Cut(printed, "ready\n")
				compareGoroutines(t, printed, testprog.Dump(t, core))
			})
		}
	})
}

func TestBusyGoProgramIsConsistent(t *testing.T) {
	cmd := exec.Command(buildGo(t, "go", []string{"CGO_ENABLED=0"}), "busy")
	testprog.Await(t, cmd)
	var all []testprog.DumpedThread
	for range 40 {
		all = append(all, testprog.Dump(t, fmt.Sprint(cmd.Process.Pid)).Goroutines...)
	}
	stacks := testprog.Fold(all...)
	checkLibrarysGoroutines(t, cmd.Process.Pid)
	stacks.WantShare(t, "^;runtime.goexit", 0.98)
	growing := stacks.With("main.grow").Exact()
	growing.WantSome(t, "main.grow")
	growing.Want(t, growing.Total(), "^;runtime.goexit;main.busy.func1;main.grow")
}

func checkLibrarysGoroutines(t *testing.T, pid int) {
	testprog.WaitFor(t, "a running goroutine with its thread and creator", func() bool {
		d, err := truestack.DumpProcess(pid, truestack.Options{})
		if err != nil {
			t.Fatal(err)
		}
		return slices.ContainsFunc(d.Goroutines, func(g truestack.Thread) bool {
			isCarrier := func(thread truestack.Thread) bool { return thread.ID == g.Carrier }
			return g.Creator != nil && g.Creator.Function == "main.busy" && slices.ContainsFunc(d.Threads, isCarrier)
		})
	})
}
