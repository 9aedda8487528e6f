package record_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func knownWaits(t *testing.T, flags ...string) string {
	t.Helper()
	testprog.NeedRoot(t)
	return testprog.Compile(t, "gcc", append(flags, "-O2", "-fno-optimize-sibling-calls", "-pthread", testprog.Testdata("events", "waits.c"))...)
}

// wantCauses checks that nearly all the time that each run of frames was blocked has its cause in a saved profile.
func wantCauses(t *testing.T, saved string, want map[string]string) {
	t.Helper()
	byCause := map[string]testprog.Folded{}
	withCause := func(cause string) testprog.Folded {
		if byCause[cause] == nil {
			byCause[cause] = testprog.ParseFolded(t, testprog.Try(t, nil, "report", saved, "--format", "folded", "--label", "wait="+cause).Stdout)
		}
		return byCause[cause]
	}
	for run, cause := range want {
		all := withCause("*").With(run).Total()
		if cause != "cpu" {
			all -= withCause("cpu").With(run).Total()
		}
		if got := withCause(cause).With(run).Total(); got == 0 || got < all*3/4 {
			t.Errorf("%s has the cause %s for %d of %d ns:%v", run, cause, got, all, withCause("*").With(run))
		}
	}
}

func wantSummary(t *testing.T, summary string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(summary) {
			t.Errorf("want %s in:\n%s", pattern, summary)
		}
	}
}

func TestEachWaitHasItsCause(t *testing.T) {
	t.Parallel()
	prog, dir := knownWaits(t), t.TempDir()
	want := map[string]string{
		"on_pipe;*;in_read": "pipe", "on_socket;*;in_read": "network", "in_epoll": "poll", "in_sleep": "sleep", "in_waitpid": "child",
		"in_join": "child", "in_timed_lock": "lock", "in_yield": "cpu",
	}
	r := testprog.Recording{Flags: []string{"-e", "wall", "--capture", "perf", "-o", dir + "/perf.jsonl"}}
	r.Run(t, "--", prog, "causes")
	wantCauses(t, dir+"/perf.jsonl", want)

	saved := dir + "/bpf.pb.gz"
	r.Flags = []string{"-e", "wall", "-o", saved}
	stacks := r.Run(t, "--", prog, "causes")
	if stacks.With("in_fsync;*;io_schedule*").Total() > 0 { // not if the folder is in memory
		want["in_fsync"] = "disk"
	}
	for _, way := range []string{"in_poll", "in_select"} {
		want["on_pipe;await_byte;"+way] = "pipe"
		want["on_socket;await_byte;"+way] = "network"
	}
	want["in_empty_select"], want["in_long_poll"], want["in_long_select"] = "sleep", "poll", "poll"
	wantCauses(t, saved, want)
	waiting, summary := testprog.Report(t, saved, "--label", "wait=*")
	if running := stacks.With("spin").Total() - waiting.With("spin").Total(); running < 10e6 {
		t.Errorf("spin has run for 50 ms, of which %d ns have no cause", running)
	}
	wantSummary(t, r.Stderr, `running +spin\n`)
	wantSummary(t, summary, `sleep +write_later\n`, `network +in_(read|poll|select)\n`)
}

func TestWakersBlameTheHolderOfALock(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ link, waiters string }{"one waiter": {"-pie", "1"}, "a queue": {"-pie", "6"}, "static": {"-static", "2"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			saved := filepath.Join(t.TempDir(), "a.pb.gz")
			r := testprog.Recording{Flags: []string{"-e", "offcpu", "--wakers", "-o", saved}}
			stacks := r.Run(t, "--", knownWaits(t, test.link), "contend", test.waiters)
			waited := stacks.With("waiter;want_lock;*;schedule")
			waited.WantShare(t, "start_thread;waiter;want_lock;*;schedule;[woken by];*;start_thread;holder;sleep_with_lock", 0.95)
			again, summary := testprog.Report(t, saved)
			if again.With("[woken by]").Total() != stacks.With("[woken by]").Total() {
				t.Errorf("the saved profile has:%v", again)
			}
			for _, text := range []string{r.Stderr, summary} {
				wantSummary(t, text, `^want_lock waits for a lock: .*woken by sleep_with_lock`, `idle .* in pool_worker\n`, `child +(main|contend)`)
			}
			if table := testprog.Succeed(t, "report", saved, "--top", "0").Stdout; strings.Contains(table, "[woken by]") || !strings.Contains(table, "want_lock") {
				t.Errorf("the table of functions has more than the waiters':\n%s", table)
			}
			if callers, _ := testprog.Report(t, saved, "--by", "ustack"); callers.With("[woken by]").Total() > 0 || callers.With("schedule").Total() > 0 {
				t.Errorf("ustack has more than the waiter's own frames:%v", callers)
			}
		})
	}
}

func TestSignalToOneWaiterIsNotBlamedForTheOthers(t *testing.T) {
	t.Parallel()
	r := testprog.Recording{Flags: []string{"-e", "offcpu", "--wakers"}}
	stacks := r.Run(t, "--", knownWaits(t), "signal")
	if stacks.With("blocked_on_lock;*;send_signals").Total() == 0 || stacks.With("never_signalled;*;[woken by]").Total() == 0 {
		t.Errorf("a wait is missing:%v", stacks)
	}
	wantNone(t, stacks.With("never_signalled;*;send_signals"), "a signal has not passed the lock on")
}

func TestWakersOutsideTheTargetHaveNoStack(t *testing.T) {
	t.Parallel()
	prog := knownWaits(t)
	outsider := func(t *testing.T) *os.File {
		read, write, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { read.Close(); write.Close() })
		cmd := exec.Command(prog, "write")
		cmd.Stdout = write
		testprog.Start(t, cmd)
		return read
	}
	check := func(t *testing.T, stacks testprog.Folded) {
		wantNone(t, stacks.With("outsider_writes"), "a stack of another process")
		wantNone(t, stacks.With("[woken by];*;spin"), "a thread that a timer has only interrupted")
		stacks.With("in_read;*;[woken by]").WantShare(t, "[woken by];[another process];$", 0.9)
		stacks.With("usleep;*;[woken by]").WantShare(t, "[woken by];[kernel];$", 1)
	}
	t.Run("command", func(t *testing.T) {
		cmd, folded := (&testprog.Recording{Flags: []string{"-e", "wall", "--wakers"}}).Command(t, "--", prog, "read")
		cmd.Stdin = outsider(t)
		testprog.Output(t, cmd)
		check(t, testprog.ReadFolded(t, folded))
	})
	t.Run("cgroup", func(t *testing.T) {
		cgroup := testprog.NewCgroup(t, "")
		cmd := cgroup.Command("sh", "-c", `while "$0" read; do :; done`, prog)
		cmd.Stdin = outsider(t)
		testprog.Start(t, cmd)
		stacks := recordCgroup(t, cgroup, []string{"-e", "offcpu", "--wakers"}, func(f testprog.Folded) bool {
			return f.With("in_read;*;[woken by]").Total() > 100e6 && f.With("usleep;*;[woken by]").Total() > 0
		})
		check(t, stacks)
	})
}

func TestThreadsThatBlockedEarlierHaveCauses(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(knownWaits(t), "stuck")
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	startAndRead(t, cmd)
	saved := filepath.Join(t.TempDir(), "a.pb.gz")
	r := testprog.Recording{Flags: []string{"-e", "offcpu", "-o", saved}}
	r.Run(t, "-p", fmt.Sprint(cmd.Process.Pid), "-d", "200ms")
	wantCauses(t, saved, map[string]string{"want_lock": "lock", "in_read": "pipe", "main": "child"})
}

func TestWaitsInRuntimesAreBlamedOnTheProgramsOwnCode(t *testing.T) {
	t.Parallel()
	testprog.NeedRoot(t)
	t.Run("python", func(t *testing.T) {
		t.Parallel()
		r := testprog.Recording{Flags: []string{"-e", "offcpu", "--wakers"}}
		r.Run(t, "--", testprog.Need(t, "/usr/bin/python3"), testprog.Testdata("events", "waits.py"))
		wantSummary(t, r.Stderr, `(?m)^want_lock waits for a lock: .*woken by sleep_with_lock`, `idle .* in libraries and runtimes\n`)
	})
	t.Run("go", func(t *testing.T) {
		t.Parallel()
		prog, saved := filepath.Join(testprog.TempDir(t), "prog"), filepath.Join(t.TempDir(), "a.pb.gz")
		testprog.Run(t, "", "go", "build", "-o", prog, testprog.Testdata("events", "waiting.go"))
		r := testprog.Recording{Flags: []string{"-e", "offcpu", "-o", saved}}
		r.Run(t, "--", prog)
		wantCauses(t, saved, map[string]string{"main.wantLock": "lock", "main.nap": "sleep", "main.accept": "network"})
		wantSummary(t, r.Stderr, `(?m)^main.wantLock waits for a lock`, `idle .*main.poolWorker`)
		if own, _ := testprog.Report(t, saved, "--label", "label.wait=mine"); own.With("main.wantLock").Total() == 0 {
			t.Errorf("the program's own label is lost:%v", own)
		}
	})
}

func TestWakersNeedWaitsAndEBPF(t *testing.T) {
	t.Parallel()
	testprog.NeedRoot(t)
	for flags, want := range map[string]string{"-e cpu": "-e offcpu or -e wall", "-e offcpu --capture perf": "needs the eBPF capture"} {
		testprog.Refuse(t, want, append(append([]string{"record", "--wakers", "-o", t.TempDir() + "/a.folded"}, strings.Fields(flags)...), "--", "true")...)
	}
}
