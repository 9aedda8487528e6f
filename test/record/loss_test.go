package record_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// runStopped records a command that stops the recorder, and lets that go on only once the command has ended.
func runStopped(t *testing.T, r *testprog.Recording, args ...string) testprog.Folded {
	t.Helper()
	cmd, folded := r.Command(t, args...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	testprog.Start(t, cmd)
	testprog.WaitFor(t, "the target to end", func() bool {
		ours, _ := procfs.ReadStatus(cmd.Process.Pid)
		family, _ := procfs.Descendants(cmd.Process.Pid)
		if ours.State != 'T' || len(family) == 0 {
			return false
		}
		target, _ := procfs.ReadStatus(family[0])
		return target.State == 'Z'
	})
	err := errors.Join(cmd.Process.Signal(syscall.SIGCONT), cmd.Wait())
	r.Stdout, r.Stderr = stdout.String(), stderr.String()
	if err != nil {
		t.Fatal(err, r.Stderr)
	}
	return testprog.ReadFolded(t, folded)
}

func lostSamples(summary string) int {
	match := regexp.MustCompile(`([\d,]+) samples? lost`).FindStringSubmatch(summary)
	if match == nil {
		return 0
	}
	lost, _ := strconv.Atoi(strings.ReplaceAll(match[1], ",", ""))
	return lost
}

func TestSamplesLostAtTheEndAreCounted(t *testing.T) {
	const faults = 1000
	r := &testprog.Recording{Flags: []string{"--capture", "perf", "-e", "page-faults"}}
	stacks := runStopped(t, r, "--", "sh", "-c", `kill -STOP $PPID; exec "$0" fault`, knownEvents(t))
	// The start of two programs takes a few hundred more.
	if lost := lostSamples(r.Stderr); lost == 0 || stacks.Total()+lost < faults || stacks.Total()+lost > faults+500 {
		t.Errorf("%d samples are kept of over %d:\n%s", stacks.Total(), faults, r.Stderr)
	}
}

// Both programs lie at the same addresses, so the wrong one's tables and names would do for either.
func TestLostMappingsLeaveFramesUnnamed(t *testing.T) {
	first := compile(t, "remap.c", "-static")
	second := compile(t, "remap.c", "-static", "-DSECOND")
	saved := filepath.Join(t.TempDir(), "a.pb.gz")
	r := withBPF(t, "-o", saved, "-e", "page-faults")
	stacks := runStopped(t, r, "--", first, second)
	wantTotals(t, stacks, map[string]int{"main;first_program;touch": 100})
	if got := stacks.With("first_program").Total() + stacks.With("second_program").Total(); got != 100 || stacks.With("^;[truncated*;[unknown]").Total() < 700 {
		t.Errorf("want 100 faults in the first program, and the second one's 700 unnamed:%v", stacks)
	}
	for _, summary := range []string{r.Stderr, testprog.Succeed(t, "report", saved).Stderr} {
		if !strings.Contains(summary, "dropped records of mappings") || strings.Contains(summary, "unwind-tables") || strings.Contains(summary, "unwind tables") {
			t.Errorf("the summary says:\n%s", summary)
		}
	}
}

// A process that was there before the recording is read when its first sample is, which may be after an exec.
func TestProcessThatIsReadLateBorrowsNoNames(t *testing.T) {
	cgroup := testprog.NewCgroup(t, "")
	first, second := compile(t, "remap.c", "-static", "-DON_CUE"), compile(t, "remap.c", "-static", "-DON_CUE", "-DSECOND")
	target := cgroup.Command(first, second)
	cue, err := target.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	testprog.Await(t, target)
	cmd, folded := withBPF(t).Command(t, "-e", "page-faults", "--cgroup", cgroup.Name())
	testprog.Start(t, cmd)
	awaitSampling(t, cmd.Process.Pid)
	if err := cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	testprog.WaitFor(t, "truestack to stop", func() bool {
		status, _ := procfs.ReadStatus(cmd.Process.Pid)
		return status.State == 'T'
	})
	fmt.Fprintln(cue)
	testprog.WaitFor(t, "the second program to be done", func() bool {
		status, _ := procfs.ReadStatus(target.Process.Pid)
		return status.Name == "done"
	})
	if err := errors.Join(cmd.Process.Signal(syscall.SIGINT), cmd.Process.Signal(syscall.SIGCONT), cmd.Wait()); err != nil {
		t.Fatal(err)
	}
	stacks := testprog.ReadFolded(t, folded)
	if got := stacks.With("second_program").Total(); got != 700 {
		t.Errorf("the second program has %d faults, want 700:%v", got, stacks)
	}
}

// awaitSampling waits until a recorder has opened all its events.
func awaitSampling(t *testing.T, pid int) {
	t.Helper()
	testprog.WaitFor(t, "truestack to sample", func() bool {
		count := func() (events int) {
			descriptors, _ := filepath.Glob(procfs.Path(pid, "fd") + "/*")
			for _, descriptor := range descriptors {
				file, _ := os.Readlink(descriptor) // it may have been closed since
				events += strings.Count(file, "perf_event")
			}
			return events
		}
		before := count()
		time.Sleep(200 * time.Millisecond)
		return before >= 3*runtime.NumCPU() && count() == before
	})
}

func TestAnyLimitOnLockedMemoryWillDo(t *testing.T) {
	testprog.NeedRoot(t)
	prog := testprog.Plain(t)
	// All of a user's processes share a part of the limit, so this test has a user of its own.
	user := fmt.Sprint(2_000_000_000 + os.Getpid())
	for _, limit := range []string{"0", "64", "1024", "3072"} {
		stacks := testprog.Until(t, 0.8, testprog.HoldsAll(400, "^"), func(seconds float64) testprog.Folded {
			const script = `ulimit -l "$0" && exec setpriv --reuid "$1" --regid "$1" --clear-groups "$2" record -o - --format folded -- "$3" "$4"`
			return testprog.ParseFolded(t, testprog.Run(t, "/", "sh", "-c", script, limit, user, testprog.Truestack(t), prog, fmt.Sprint(seconds)))
		})
		stacks.WantShare(t, startUp+"main;outer;spin", 0.97)
	}
}
