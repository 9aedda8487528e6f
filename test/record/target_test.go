package record_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// startAndRead starts a command and returns the first line that it prints.
func startAndRead(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	testprog.Start(t, cmd)
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return line
}

func TestAttachFollowsThreadsAndChildren(t *testing.T) {
	prog := compile(t, "family.c", "-pthread")
	withEachCapture(t, func(t *testing.T, r *testprog.Recording) {
		cmd := exec.Command(prog)
		if r.Unprivileged {
			testprog.DropPrivilege(cmd)
		}
		startAndRead(t, cmd)
		r.Enough = testprog.HoldsAll(30, "old_thread;spin", "new_thread;spin", "old_child;spin", "new_child;spin")
		stacks := r.Attach(t, cmd.Process.Pid).With("spin")
		// After a fork the kernel unmaps a page of the stack while it copies it. A sample then must be cut and marked.
		stacks = stacks.Without("^;[truncated: memory-missing];*;do_wp_page")
		wantAll(t, stacks.Without("main"), "^;clone*;start_thread")
		wantAll(t, stacks.With("main"), startUp+"main")
		if err := cmd.Process.Signal(syscall.Signal(0)); err != nil {
			t.Errorf("the target did not survive: %v", err)
		}
	})
}

func TestAttachToHardTargets(t *testing.T) {
	for name, ready := range map[string]func(pid int) bool{
		"exited-main-thread": func(pid int) bool {
			status, _ := procfs.ReadStatus(pid)
			return status.Exited()
		},
		"replaced-binary": func(pid int) bool {
			exe, _ := os.Readlink(procfs.Path(pid, "exe"))
			return strings.HasSuffix(exe, "(deleted)")
		},
	} {
		t.Run(name, func(t *testing.T) {
			prog := testprog.Case(t, name)
			giveToNobody(t, filepath.Dir(prog))
			withEachCapture(t, func(t *testing.T, r *testprog.Recording) {
				cmd := exec.Command(prog, "300")
				testprog.DropPrivilege(cmd)
				testprog.Start(t, cmd)
				testprog.WaitFor(t, "the target to settle", func() bool { return ready(cmd.Process.Pid) })
				r.Attach(t, cmd.Process.Pid).WantShare(t, "outer;spin", 0.99)
			})
		})
	}
}

func TestAttachEndsWithTheTarget(t *testing.T) {
	target := exec.Command(testprog.Case(t, "vdso"), "300")
	testprog.Start(t, target)
	cmd, folded := (&testprog.Recording{}).Command(t, "-p", fmt.Sprint(target.Process.Pid))
	testprog.Start(t, cmd)
	testprog.WaitFor(t, "truestack to open the program", func() bool {
		mappings, _ := os.ReadFile(procfs.Path(cmd.Process.Pid, "maps"))
		return bytes.Contains(mappings, []byte(target.Path))
	})
	waitForCPU(t, target.Process.Pid)
	if err := target.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	testprog.ReadFolded(t, folded).WantShare(t, "main;outer", 0.9)
}

// waitForCPU waits until a process has run for another 200 ms.
func waitForCPU(t *testing.T, pid int) {
	t.Helper()
	used := func() time.Duration {
		var now unix.Timespec
		const schedulerClock = 2
		if err := unix.ClockGettime(^int32(pid)<<3|schedulerClock, &now); err != nil {
			t.Fatal(err)
		}
		return time.Duration(now.Nano())
	}
	start := used()
	testprog.WaitFor(t, "the target to run", func() bool { return used() > start+200*time.Millisecond })
}

func TestSignalsLeaveAWholeProfile(t *testing.T) {
	prog := testprog.Case(t, "vdso")
	for name, send := range map[string]func(pid int) (syscall.Signal, error){
		"Ctrl-C":  func(pid int) (syscall.Signal, error) { return syscall.SIGINT, syscall.Kill(-pid, syscall.SIGINT) },
		"SIGINT":  func(pid int) (syscall.Signal, error) { return syscall.SIGINT, syscall.Kill(pid, syscall.SIGINT) },
		"SIGTERM": func(pid int) (syscall.Signal, error) { return syscall.SIGTERM, syscall.Kill(pid, syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			cmd, folded := (&testprog.Recording{}).Command(t, "--", "sh", "-c", `echo $$; exec "$0" 300`, prog)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
			var target int
			if _, err := fmt.Sscan(startAndRead(t, cmd), &target); err != nil {
				t.Fatal(err)
			}
			waitForCPU(t, target)
			signal, err := send(cmd.Process.Pid)
			if err != nil {
				t.Fatal(err)
			}
			_ = cmd.Wait()
			if cmd.ProcessState.ExitCode() != 128+int(signal) {
				t.Errorf("got %v, want the status of a command that the signal ended", cmd.ProcessState)
			}
			testprog.ReadFolded(t, folded).WantShare(t, "main;outer", 0.9)
		})
	}
}

func TestCrashLeavesAWholeProfile(t *testing.T) {
	cmd, folded := (&testprog.Recording{}).Command(t, "--", compile(t, "crash.c"))
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 128+int(syscall.SIGSEGV) || !bytes.Contains(out, []byte("segmentation fault")) {
		t.Errorf("got %v and:\n%s", cmd.ProcessState, out)
	}
	testprog.ReadFolded(t, folded).WantShare(t, "main;spin", 0.8)
}

func TestDurationEndsTheCommand(t *testing.T) {
	(&testprog.Recording{}).Run(t, "-d", "100ms", "--", "sh", "-c", "for _ in $(seq 3000); do sleep 0.01; done; exit 1")
}

func TestTargetKeepsItsStreamsAndStatus(t *testing.T) {
	const listDescriptors = "ls /proc/$$/fd; true"
	inherited := testprog.Run(t, "", "sh", "-c", listDescriptors)
	cmd, _ := (&testprog.Recording{}).Command(t, "sh", "-c", "cat; echo complaint >&2; "+listDescriptors+"; exit 7")
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader("input\n"), &stdout, &stderr
	_ = cmd.Run()
	if cmd.ProcessState.ExitCode() != 7 || stdout.String() != "input\n"+inherited || !strings.Contains(stderr.String(), "complaint\n") {
		t.Errorf("got %v, output %q and errors %q", cmd.ProcessState, &stdout, &stderr)
	}
}

func TestRefusalsAreOneLineAndStartNothing(t *testing.T) {
	rootOwned := exec.Command("sleep", "300")
	testprog.Start(t, rootOwned)
	touch := []string{"--", "touch", "started"}
	for _, test := range []struct {
		name   string
		args   []string
		status int
		want   string
	}{
		{"no target", nil, 2, "give one of -p PID"},
		{"two targets", append([]string{"-p", "1"}, touch...), 2, "give one of -p PID"},
		{"bad rate", append([]string{"-F", "0"}, touch...), 2, "-F must be"},
		{"bad format", append([]string{"-o", "out.xyz"}, touch...), 2, ".folded"},
		{"unwritable output", append([]string{"-o", "missing/out.html"}, touch...), 1, "missing/out.html"},
		{"no such command", []string{"--", "no-such-command"}, 1, "no such command; install it"},
		{"not executable", []string{"--", "/etc/passwd"}, 1, "not an executable"},
		{"no such process", []string{"-p", "4194305"}, 1, "no such process"},
		{"no privilege for eBPF", append([]string{"--capture", "bpf"}, touch...), 1, "needs root"},
		{"another user's process", []string{"-p", fmt.Sprint(rootOwned.Process.Pid)}, 1, "another user"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if test.want == "another user" {
				testprog.NeedRoot(t)
			}
			cmd, _ := unprivileged().Command(t, test.args...)
			out, _ := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != test.status || bytes.Count(out, []byte("\n")) != 1 || !bytes.Contains(out, []byte(test.want)) {
				t.Errorf("got %v and %q, want status %d and one line with %q", cmd.ProcessState, out, test.status, test.want)
			}
			if left, _ := os.ReadDir(cmd.Dir); len(left) > 0 {
				t.Errorf("it left %v behind", left)
			}
		})
	}
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	r := &testprog.Recording{Env: []string{"TERM=xterm"}}
	r.Run(t, "--", "sleep", "0.5")
	if strings.Contains(r.Stderr, "\x1b") || strings.Contains(r.Stderr, "recording for") {
		t.Errorf("a pipe got %q", r.Stderr)
	}
	screen, device := openTerminal(t)
	cmd, _ := r.Command(t, "--", "cat")
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = device
	testprog.Start(t, cmd)
	device.Close()
	var shown []byte
	for chunk := make([]byte, 256); !bytes.Contains(shown, []byte("recording for")); {
		n, err := screen.Read(chunk)
		shown = append(shown, chunk[:n]...)
		if err != nil {
			t.Fatalf("no progress line in %q: %v", shown, err)
		}
	}
	input.Close()
	if rest, _ := io.ReadAll(screen); !bytes.Contains(rest, []byte("\x1b[r")) || !bytes.Contains(rest, []byte("Wrote")) {
		t.Errorf("the terminal was not given back before the summary: %q", rest)
	}
}

func openTerminal(t *testing.T) (screen, device *os.File) {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { screen.Close() })
	fd := int(screen.Fd())
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		err = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80})
	}
	if err == nil {
		device, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return screen, device
}

func TestOnlyOurOwnPriorityIsRaised(t *testing.T) {
	testprog.NeedRoot(t)
	runtime.LockOSThread() // for good, since the tests may run under nice
	if err := unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), 0); err != nil {
		t.Fatal(err)
	}
	var r testprog.Recording
	r.Run(t, "--", "sh", "-c", `for try in $(seq 500); do [ $(ps -o ni= $PPID) = 0 ] || break; sleep 0.01; done; ps -o ni= $PPID; nice`)
	if got := strings.Join(strings.Fields(r.Stdout), " "); got != "-10 0" {
		t.Errorf("we and the command have the nicenesses %s", got)
	}
}
