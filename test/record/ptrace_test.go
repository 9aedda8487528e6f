package record_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func haltingAsEachUser(t *testing.T, test func(*testing.T, *testprog.Recording)) {
	t.Helper()
	t.Run("root", func(t *testing.T) {
		testprog.NeedRoot(t)
		test(t, &testprog.Recording{Flags: halting().Flags})
	})
	t.Run("nobody", func(t *testing.T) { test(t, halting()) })
}

// A watchful is testdata/record/watchful.c, running.
type watchful struct {
	pid    int
	input  io.Closer
	output *bufio.Reader
}

// startWatchful takes the program itself, or a recording of it.
func startWatchful(t *testing.T, cmd *exec.Cmd) watchful {
	t.Helper()
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	testprog.Start(t, cmd)
	t.Cleanup(func() { input.Close() })
	w := watchful{input: input, output: bufio.NewReader(output)}
	if _, err := fmt.Fscanf(w.output, "%d ready\n", &w.pid); err != nil {
		t.Fatal(err)
	}
	return w
}

func startWatchfulAsNobody(t *testing.T, args ...string) watchful {
	t.Helper()
	cmd := exec.Command(compile(t, "watchful.c", "-pthread"), args...)
	testprog.DropPrivilege(cmd)
	return startWatchful(t, cmd)
}

// end wants its last words to start so.
func (w watchful) end(t *testing.T, want string) {
	t.Helper()
	w.input.Close()
	if said, _ := w.output.ReadString('\n'); !strings.HasPrefix(said, want) {
		t.Errorf("the target says %q, want %q", said, want)
	}
}

// awaitHalts waits until a thread that never sleeps has left its CPU some more times.
func awaitHalts(t *testing.T, tid, count int) {
	t.Helper()
	before, _ := procfs.Sleeps(tid)
	testprog.WaitFor(t, "the target to be halted", func() bool {
		now, err := procfs.Sleeps(tid)
		if err != nil {
			t.Fatal(err)
		}
		return now >= before+count
	})
}

func send(t *testing.T, pid int, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatal(err)
	}
}

func TestHaltsGoUnnoticed(t *testing.T) {
	prog := compile(t, "watchful.c", "-pthread")
	signalRounds := func(t *testing.T, r *testprog.Recording, rounds int) testprog.Folded {
		cmd, folded := r.Command(t, "--", prog)
		w := startWatchful(t, cmd)
		const each, sigRTMin = 50, 34
		for range rounds {
			for range each {
				send(t, w.pid, sigRTMin)
			}
			awaitHalts(t, w.pid, 20)
		}
		w.end(t, fmt.Sprint(rounds*each, " signals, 0 turns\n"))
		_ = cmd.Wait()
		if cmd.ProcessState.ExitCode() != 7 {
			t.Errorf("got %v, want the command's status", cmd.ProcessState)
		}
		return testprog.ReadFolded(t, folded)
	}
	haltingAsEachUser(t, func(t *testing.T, r *testprog.Recording) {
		var stacks testprog.Folded
		for rounds := 20; stacks.With("napper").Total() == 0 && rounds < 1000; rounds *= 3 {
			stacks = signalRounds(t, r, rounds)
		}
		wantAll(t, stacks.With("raiser"), startUp+"main;raiser")
		wantAll(t, stacks.With("napper"), "^;clone*;start_thread;napper")
	})
}

// At this rate the target is halted most of the time, so that is when the signals strike.
func startRecordingFast(t *testing.T, r *testprog.Recording, pid int) *exec.Cmd {
	t.Helper()
	cmd, _ := r.Command(t, "-F", "20000", "-p", fmt.Sprint(pid))
	testprog.Start(t, cmd)
	awaitHalts(t, pid, 30)
	return cmd
}

func TestHaltedTargetSurvivesOurSIGKILL(t *testing.T) {
	w := startWatchfulAsNobody(t, "waits may end") // we may die before one is begun again
	haltingAsEachUser(t, func(t *testing.T, r *testprog.Recording) {
		for range 8 {
			cmd := startRecordingFast(t, r, w.pid)
			send(t, cmd.Process.Pid, syscall.SIGKILL)
			_ = cmd.Wait()
			if tracer, err := procfs.TracerOf(w.pid); err != nil || tracer != 0 {
				t.Fatalf("the target is traced by %d: %v", tracer, err)
			}
		}
		waitForCPU(t, w.pid)
	})
}

func TestHaltedCommandSurvivesOurSIGKILL(t *testing.T) {
	cmd, _ := halting().Command(t, "--", compile(t, "watchful.c", "-pthread"), "waits may end")
	w := startWatchful(t, cmd)
	awaitHalts(t, w.pid, 30)
	send(t, cmd.Process.Pid, syscall.SIGKILL)
	waitForCPU(t, w.pid)
	w.end(t, "0 signals, 0 turns")
}

func TestTargetRunsOnWhileWeAreStopped(t *testing.T) {
	w := startWatchfulAsNobody(t)
	cmd := startRecordingFast(t, halting(), w.pid)
	for range 4 {
		send(t, cmd.Process.Pid, syscall.SIGSTOP)
		waitForCPU(t, w.pid)
		send(t, cmd.Process.Pid, syscall.SIGCONT)
		awaitHalts(t, w.pid, 30)
	}
	w.end(t, "0 signals, 0 turns")
}

func TestTimeThatNoHaltCanStandForIsLost(t *testing.T) {
	target := exec.Command(spinner(t, "outer"), "300")
	testprog.DropPrivilege(target)
	testprog.Start(t, target)
	pid := target.Process.Pid
	cmd, _ := halting().Command(t, "-p", fmt.Sprint(pid))
	var said bytes.Buffer
	cmd.Stderr = &said
	testprog.Start(t, cmd)
	testprog.WaitFor(t, "a stop that falls between two halts", func() bool {
		awaitHalts(t, pid, 10)
		send(t, cmd.Process.Pid, syscall.SIGSTOP)
		waitForCPU(t, pid)
		status, _ := procfs.ReadStatus(cmd.Process.Pid)
		send(t, cmd.Process.Pid, syscall.SIGCONT)
		return status.State == 'T'
	})
	awaitHalts(t, pid, 20)
	send(t, cmd.Process.Pid, syscall.SIGINT)
	if err := cmd.Wait(); err != nil || !strings.Contains(said.String(), "lost") || strings.Contains(said.String(), "none lost") {
		t.Errorf("got %v and:\n%s", err, &said)
	}
}

func TestJobControlWorksBetweenHalts(t *testing.T) {
	haltingAsEachUser(t, func(t *testing.T, r *testprog.Recording) {
		w := startWatchfulAsNobody(t, "it will be stopped")
		startRecordingFast(t, r, w.pid)
		await := func(options int) (status unix.WaitStatus) {
			testprog.WaitFor(t, "the target's parent to be told", func() bool {
				pid, _ := unix.Wait4(w.pid, &status, options|unix.WNOHANG, nil)
				return pid == w.pid
			})
			return status
		}
		isStopped := func() bool {
			status, _ := procfs.ReadStatus(w.pid)
			return status.State == 'T'
		}
		for range 10 {
			send(t, w.pid, syscall.SIGSTOP)
			if status := await(unix.WUNTRACED); status.StopSignal() != syscall.SIGSTOP {
				t.Fatalf("got status %#x, want a stop", status)
			}
			testprog.WaitFor(t, "the target to stand", isStopped)
			time.Sleep(10 * time.Millisecond)
			testprog.WaitFor(t, "the target to stand still", isStopped)
			send(t, w.pid, syscall.SIGCONT)
			if status := await(unix.WCONTINUED); !status.Continued() {
				t.Fatalf("got status %#x, want it to go on", status)
			}
			awaitHalts(t, w.pid, 10)
		}
		w.end(t, "0 signals")
	})
}

func TestHaltedCommandKeepsItsCrash(t *testing.T) {
	cmd, folded := halting().Command(t, "--", compile(t, "crash.c"))
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 128+int(syscall.SIGSEGV) {
		t.Errorf("got %v and:\n%s", cmd.ProcessState, out)
	}
	wantAll(t, testprog.ReadFolded(t, folded).With("spin"), startUp+"main;spin")
}

func TestHaltsFollowExecByAnyThread(t *testing.T) {
	prog := compile(t, "relay.c", "-pthread")
	haltingAsEachUser(t, func(t *testing.T, r *testprog.Recording) {
		cmd, folded := r.Command(t, "-F", "5000", "-o", "out.jsonl", "--", prog, "30")
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 7 {
			t.Fatalf("got %v and:\n%s", cmd.ProcessState, out)
		}
		stacks := testprog.ReadFolded(t, folded)
		stacks.WantShare(t, "^", 0.98)
		wantAll(t, stacks.With("successor;spin"), "^;clone*;start_thread;successor;spin")
		wantAll(t, stacks.With("main;bystander"), startUp+"main;bystander")
		for line := range strings.Lines(testprog.ReadFile(t, filepath.Join(cmd.Dir, "out.jsonl"))) {
			if strings.Contains(line, `"bystander"`) && strings.Contains(line, `"successor"`) {
				t.Fatalf("a thread has another's name: %s", line)
			}
		}
	})
}

// The rate is more than halts can keep up with, so counting them would not do.
func TestHaltsWeighCPUTime(t *testing.T) {
	prog := compile(t, "shares.c", "-pthread")
	haltingAsEachUser(t, func(t *testing.T, r *testprog.Recording) {
		const hz, microsecondsEach = 20000, 50
		r.Flags, r.Enough = append(r.Flags, "-F", fmt.Sprint(hz)), testprog.HoldsAll(hz/3, "steady", "bursty")
		r.FirstTry = 5
		stacks := r.Spin(t, prog)
		for line := range strings.Lines(r.Stdout) {
			var name string
			var charged float64
			if _, err := fmt.Sscan(line, &name, &charged); err != nil {
				t.Fatal(err)
			}
			sampled := float64(stacks.With(name).Total() * microsecondsEach)
			if math.Abs(sampled/charged-1) > 0.1 {
				t.Errorf("%s was charged %.0f µs, and its samples stand for %.0f", name, charged, sampled)
			}
		}
		stacks.With("bursty").WantShare(t, "bursty;burn", 0.7)
	})
}

func TestHaltsGiveNoTimeToACallThatOnlyWaitsForACPU(t *testing.T) {
	r := halting()
	r.Flags, r.Enough = append(r.Flags, "-F", "499"), testprog.HoldsAll(400, "take_turns")
	r.FirstTry = 1.5
	r.Spin(t, compile(t, "turns.c", "-pthread")).With("take_turns").WantShare(t, "take_turns;burn", 0.75)
}

func TestHaltsRunGosPlan(t *testing.T) {
	r := halting()
	r.Enough = testprog.HoldsAll(50, "runtime.callers.func1")
	stacks := r.Spin(t, buildGo(t, "go", "gostacks", false), "systemstack").With("runtime.callers.func1")
	stacks.WantShare(t, goMain+"main.systemStack;runtime.Callers;runtime.callers;runtime.systemstack;runtime.callers.func1", 0.95)
}

func TestHaltsNeedNoPerfEvents(t *testing.T) {
	wrapper := compile(t, "noperf.c")
	run := func(r *testprog.Recording, args ...string) (said []byte, folded string, err error) {
		cmd, folded := r.Command(t, args...)
		cmd.Path, cmd.Args = wrapper, append([]string{wrapper}, cmd.Args...)
		said, err = cmd.CombinedOutput()
		return said, folded, err
	}
	if said, _, err := run(unprivileged(), "--", "true"); err == nil || !bytes.Contains(said, []byte("or use --capture ptrace")) {
		t.Errorf("got %v and %s", err, said)
	}
	said, folded, err := run(halting(), "--", "sh", "-c", `"$0" 0.2; "$1" 0.2; true`, spinner(t, "first"), spinner(t, "second"))
	if err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	for _, name := range []string{"first", "second"} {
		wantAll(t, testprog.ReadFolded(t, folded).With(name), startUp+"main;"+name)
	}
}

func TestNothingIsHaltedWithoutNeed(t *testing.T) {
	for name, command := range map[string][]string{
		"C":    {spinner(t, "outer"), "0.2"},
		"Node": {testprog.Need(t, "node"), "-e", "for (let i = 0; i < 1e8; i++);"},
		"Java": {testprog.Need(t, "java"), "-version"},
		"Go":   {buildGo(t, "go", "gostacks", false), "callers", "0.2"},
	} {
		r := unprivileged()
		r.Run(t, append([]string{"--"}, command...)...)
		_, ours, _ := strings.Cut(r.Stderr, "truestack: ") // the command may be the first to write
		if !strings.HasPrefix(ours, "sampling with perf events") || strings.Contains(r.Stderr, "halt") {
			t.Errorf("%s:\n%s", name, r.Stderr)
		}
	}
}

func TestProcessThatCannotBeHaltedIsSavedWithTheProfile(t *testing.T) {
	source := `#include "` + testprog.Testdata("cases", "spin.h") + `"
		#include <sys/prctl.h>
		int main(void) { prctl(PR_SET_DUMPABLE, 0); while (clock() < CLOCKS_PER_SEC / 2) spin(0); }`
	r := halting()
	r.Run(t, "--", testprog.Compile(t, "gcc", testprog.WriteFile(t, "main.c", source)))
	if !strings.Contains(r.Stderr, "warning: 1 of the target's processes could not be halted") {
		t.Errorf("got:\n%s", r.Stderr)
	}
}

func TestWhatCannotBeHaltedIsRefused(t *testing.T) {
	for want, args := range map[string]string{
		"only a command or -p PID":        "record --capture ptrace --cgroup /no/such/cgroup",
		"for -e offcpu leave it out":      "record --capture ptrace -e offcpu -- true",
		"for -e wall leave it out":        "record --capture ptrace -e wall -- true",
		"for -e page-faults leave it out": "record --capture ptrace -e page-faults -- true",
		"for -e uprobe:main leave it out": "record --capture ptrace -e uprobe:main -- true",
		"the agent never halts":           "agent --capture ptrace -p 4194305 --dir " + t.TempDir(),
	} {
		testprog.Refuse(t, want, strings.Fields(args)...)
	}
	if os.Geteuid() == 0 {
		rootOwned := exec.Command("sleep", "300")
		testprog.Start(t, rootOwned)
		cmd, _ := halting().Command(t, "-p", fmt.Sprint(rootOwned.Process.Pid))
		if said, err := cmd.CombinedOutput(); err == nil || !bytes.Contains(said, []byte("another user")) {
			t.Errorf("got %v and %s", err, said)
		}
	}
}

func TestHaltsEndNoWaitOfA32BitProgram(t *testing.T) {
	const source = `#include <sys/epoll.h>
		int main(void) {
			struct epoll_event event;
			int set = epoll_create1(0);
			for (int i = 0; i < 3000; i++) {
				// On a shared CPU, only a long burst is ever seen running.
				for (volatile int j = 0; j < (i % 100 ? 20000 : 10000000); j++);
				if (epoll_wait(set, &event, 1, i % 2) < 0) return 1;
			}
		}`
	prog := testprog.Compile(t, "i686-linux-gnu-gcc", "-static", testprog.WriteFile(t, "main.c", source))
	r := testprog.Recording{Flags: append(halting().Flags, "-F", "9999")}
	r.Enough = func(stacks testprog.Folded) bool { return stacks.Total() > 0 }
	r.Spin(t, prog) // it fails if the program does
}
