package dump_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

const kindsOfWait = 12 // in waits.c

// A waiter is a run of waits.c. It and its dumps may run as nobody, who has no eBPF.
type waiter struct {
	*testing.T
	pid, output string
	privileged  bool
}

func startWaiter(t *testing.T, prog string, privileged bool, args ...string) *waiter {
	t.Helper()
	if privileged {
		testprog.NeedRoot(t)
	} else if scope, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); err == nil && scope[0] != '0' {
		t.Skip("this kernel lets only root trace")
	}
	w := &waiter{T: t, privileged: privileged}
	cmd := w.command(prog, args...)
	testprog.Await(t, cmd)
	w.pid, w.output = strconv.Itoa(cmd.Process.Pid), cmd.Stdout.(*os.File).Name()
	return w
}

func (w *waiter) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	if !w.privileged {
		testprog.DropPrivilege(cmd)
	}
	return cmd
}

func (w *waiter) dump() testprog.Folded {
	out := testprog.Output(w, w.command(testprog.Truestack(w), "dump", "--format", "json", w.pid))
	return testprog.Fold(testprog.ParseDump(w, out).Threads...)
}

func (w *waiter) printed(text string) int { return strings.Count(testprog.ReadFile(w, w.output), text) }

func (w *waiter) wantNoEarlyEnd() {
	w.Helper()
	if w.printed("ended early") > 0 {
		w.Errorf("dumps ended waits early:\n%.1000s", testprog.ReadFile(w, w.output))
	}
}

// inState counts the threads of a process that are in a state, as ps shows it.
func inState(pid string, state byte) (count int) {
	tasks, _ := filepath.Glob("/proc/" + pid + "/task/*/stat")
	for _, task := range tasks {
		if stat, _ := os.ReadFile(task); strings.Contains(string(stat), fmt.Sprintf(") %c ", state)) {
			count++
		}
	}
	return count
}

func TestDumpEndsNoWait(t *testing.T) {
	const hour, never, restartable = "3600000", "-1", "epoll_wait epoll_pwait2 sigtimedwait semop io_getevents io_uring_enter"
	native, narrow := compile(t, "gcc", "waits.c"), compile(t, "i686-linux-gnu-gcc", "waits.c", "-static")
	for name, c := range map[string]struct {
		prog                  string
		privileged            bool
		calls, frame, timeout string
		threads               int
	}{
		"timed":                        {native, false, "all", "plain", hour, kindsOfWait},
		"timed, with frame pointers":   {compile(t, "gcc", "waits.c", "-fno-omit-frame-pointer"), false, "all", "plain", hour, kindsOfWait},
		"timed, 32-bit":                {narrow, false, "all", "plain", hour, kindsOfWait},
		"timed below an array":         {native, true, "all", "array", hour, kindsOfWait},
		"timed below an array, 32-bit": {narrow, false, "all", "array", hour, kindsOfWait},
		"untimed below an array":       {native, false, restartable, "array", never, 7},
	} {
		t.Run(name, func(t *testing.T) {
			w := startWaiter(t, c.prog, c.privileged, c.calls, c.frame, c.timeout)
			testprog.WaitFor(t, "the waits", func() bool { return inState(w.pid, 'S') == c.threads+1 })
			for range 3 {
				w.dump().Want(t, c.threads, "start_thread;waiter;wait_in;"+map[string]string{"array": "below_array;"}[c.frame]+"in_*")
			}
			w.wantNoEarlyEnd()
		})
	}
}

// Threads that keep waking are caught as they begin to wait, and have to be stopped.
func TestDumpEndsNoShortWait(t *testing.T) {
	for compiler, flags := range map[string][]string{"gcc": nil, "i686-linux-gnu-gcc": {"-static"}} {
		t.Run(compiler, func(t *testing.T) {
			w := startWaiter(t, compile(t, compiler, "waits.c", flags...), false, "epoll_wait sigtimedwait semop", "plain", "1")
			testprog.WaitFor(t, "the waits", func() bool { return w.printed("timed out") > 30 })
			for range 30 {
				w.dump().Want(t, 3, "start_thread;waiter")
			}
			w.wantNoEarlyEnd()
		})
	}
}

func TestRepeatedDumpsDoNotPutOffATimeout(t *testing.T) {
	prog := compile(t, "gcc", "waits.c")
	for _, privileged := range []bool{true, false} {
		t.Run(fmt.Sprint("privileged=", privileged), func(t *testing.T) {
			w := startWaiter(t, prog, privileged, "epoll_wait", "array", "1000")
			// Without privilege the frames cost an EINTR, after which a program knows what time is left.
			end := map[bool]string{true: "timed out", false: "ended early"}[privileged]
			testprog.WaitFor(t, "the wait", func() bool { return inState(w.pid, 'S') == 2 })
			testprog.WaitFor(t, "its end", func() bool {
				w.dump().Want(t, 1, "start_thread;waiter")
				return w.printed(end) > 0
			})
		})
	}
}

func TestDumpSwallowsNoInterruption(t *testing.T) {
	for compiler, flags := range map[string][]string{"gcc": nil, "i686-linux-gnu-gcc": {"-static"}} {
		t.Run(compiler, func(t *testing.T) {
			w := startWaiter(t, compile(t, compiler, "waits.c", flags...), false, "signals", "array", "-1")
			for range 30 {
				w.dump()
			}
			// The program sends no more once a signal has been handled without ending the wait.
			before := w.printed("signals")
			testprog.WaitFor(t, "more signals", func() bool { return w.printed("signals") > before })
			w.wantNoEarlyEnd()
		})
	}
}

// A stub halts its target for as long as we are connected.
func TestStoppingUsDoesNotHoldAStub(t *testing.T) {
	stub, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer stub.Close()
	dump := exec.Command(testprog.Truestack(t), "dump", "--remote", stub.Addr().String(), "--elf", compile(t, "gcc", "crash.c"))
	testprog.Start(t, dump)
	connection, err := stub.Accept()
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(dump.Process.Signal(syscall.SIGSTOP), connection.Close()); err != nil {
		t.Fatal(err)
	}
	testprog.WaitFor(t, "the dump to go on", func() bool { return inState(strconv.Itoa(dump.Process.Pid), 'Z') > 0 })
}

func TestStoppingUsLeavesTheTargetRunning(t *testing.T) {
	_, pid := startThreads(t, compile(t, "gcc", "threads.c"), "wait", 500)
	halted := func() bool { return strings.Contains(testprog.ReadFile(t, "/proc/"+pid+"/task/"+pid+"/stat"), ") t ") }
	for _, signal := range []syscall.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			testprog.WaitFor(t, "a stop during the halt", func() bool {
				dump := exec.Command(testprog.Truestack(t), "dump", pid)
				dump.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // an orphaned group would ignore the signal
				testprog.Start(t, dump)
				ours := strconv.Itoa(dump.Process.Pid)
				for !halted() && inState(ours, 'Z') == 0 { //nolint:revive // a sleep could miss the halt
				}
				_ = dump.Process.Signal(signal)
				for inState(ours, 'T')+inState(ours, 'Z') == 0 && halted() { //nolint:revive // as above
				}
				return inState(ours, 'T') > 0 && halted()
			})
			testprog.WaitFor(t, "the target to go on", func() bool { return inState(pid, 't') == 0 })
		})
	}
}
