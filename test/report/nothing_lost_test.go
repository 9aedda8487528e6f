package report_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// closedPipe returns a pipe whose reader has left, as head does.
func closedPipe(t *testing.T) *os.File {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	r.Close()
	t.Cleanup(func() { w.Close() })
	return w
}

// runUnread runs truestack in a new folder, which is also its TMPDIR, with nobody to read its standard output.
func runUnread(t *testing.T, args ...string) (dir string, r testprog.Result) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(testprog.Truestack(t), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), closedPipe(t), &stderr
	cmd.Env = append(os.Environ(), "TMPDIR="+cmd.Dir)
	_ = cmd.Run() // the status tells
	return cmd.Dir, testprog.Result{Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}

func TestClosedPipeLosesNoRecording(t *testing.T) {
	script := `grep SigIgn /proc/self/status >ignored; exec "$0" 0.3`
	dir, r := runUnread(t, "record", "-o", "-", "--format", "folded", "-o", "a.pb.gz", "-o", "a.html", "--", "sh", "-c", script, build(t))
	if r.Status != 0 || !strings.Contains(r.Stderr, "Wrote a.pb.gz, a.html") {
		t.Fatalf("status %d:\n%s", r.Status, r.Stderr)
	}
	if stacks, _ := testprog.Report(t, dir+"/a.pb.gz"); stacks.With(chain).Total() == 0 {
		t.Errorf("got%v", stacks)
	}
	var ignored uint64
	if _, err := fmt.Sscanf(testprog.ReadFile(t, dir+"/ignored"), "SigIgn: %x", &ignored); err != nil || ignored&(1<<(syscall.SIGPIPE-1)) != 0 {
		t.Errorf("the command ignores the signals %#x (%v)", ignored, err)
	}
}

func TestClosedStandardErrorLosesNoRecording(t *testing.T) {
	cmd, folded := new(testprog.Recording).Command(t, "--", build(t), "0.3")
	cmd.Stderr = closedPipe(t)
	if err := cmd.Run(); err != nil || testprog.ReadFolded(t, folded).Total() == 0 {
		t.Errorf("got %v", err)
	}
}

func TestReportEndsQuietlyAtAClosedPipe(t *testing.T) {
	in := testprog.WriteFile(t, "in", "main;a 3\n")
	dir, r := runUnread(t, "report", in, "-o", "-", "--format", "folded", "-o", "a.svg")
	wantIn(t, dir+"/a.svg", "main")
	if r.Status != 141 || r.Stderr != "" {
		t.Errorf("status %d:\n%s", r.Status, r.Stderr)
	}
	if _, r := runUnread(t, "report", in); r.Status != 141 || strings.Contains(r.Stderr, "truestack:") {
		t.Errorf("the table ends with status %d:\n%s", r.Status, r.Stderr)
	}
}

func TestRecordingThatNoOutputTakesIsRescued(t *testing.T) {
	prog, doomed := build(t), t.TempDir()
	for name, test := range map[string]struct {
		args   []string
		status int
	}{
		"a folder that goes": {[]string{"-o", doomed + "/a.html", "--", "sh", "-c", `rmdir "$1"; exec "$0" 0.3`, prog, doomed}, 1},
		"a full disk":        {[]string{"-o", "/dev/full", "--format", "pprof", "--", prog, "0.3"}, 1},
		"a closed pipe":      {[]string{"-o", "-", "--format", "folded", "--", prog, "0.3"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			dir, r := runUnread(t, append([]string{"record"}, test.args...)...)
			said := regexp.MustCompile(`saved in (\S+);`).FindStringSubmatch(r.Stderr)
			if r.Status != test.status || said == nil || filepath.Dir(said[1]) != dir {
				t.Fatalf("status %d:\n%s", r.Status, r.Stderr)
			}
			if info, err := os.Stat(said[1]); err != nil || info.Mode() != 0o600 {
				t.Errorf("the file is not private: %v, %v", info, err)
			}
			if stacks, _ := testprog.Report(t, said[1]); stacks.With(chain).Total() == 0 {
				t.Errorf("got%v", stacks)
			}
		})
	}
}

// hasOpen reports whether a process has a file of that folder open, and has written to it.
func hasOpen(pid int, dir string) bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, link := range links {
		target, _ := os.Readlink(link)
		if info, err := os.Stat(link); err == nil && info.Size() > 0 && filepath.Dir(target) == dir {
			return true
		}
	}
	return false
}

func TestInterruptedReportLeavesNothing(t *testing.T) {
	var folded strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&folded, "%sf%d 1\n", strings.Repeat("recurse;", 1000), i)
	}
	long := testprog.WriteFile(t, "in", folded.String())
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		for doing, input := range map[string]string{"writing": long, "copying a pipe": "-"} {
			dir := t.TempDir()
			cmd := exec.Command(testprog.Truestack(t), "report", input, "-o", dir+"/a.jsonl")
			cmd.Env = append(os.Environ(), "TMPDIR="+dir)
			pipe, _ := cmd.StdinPipe()
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			go fmt.Fprint(pipe, "PERFILE2", strings.Repeat("x", 16<<20))
			testprog.WaitFor(t, doing, func() bool { return hasOpen(cmd.Process.Pid, dir) })
			_ = cmd.Process.Signal(signal)
			_ = cmd.Wait()
			if left, _ := os.ReadDir(dir); len(left) > 0 || cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != signal {
				t.Errorf("after %v while %s: %v, and %v is left", signal, doing, cmd.ProcessState, left)
			}
		}
	}
}
