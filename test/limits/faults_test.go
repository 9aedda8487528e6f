package limits_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// onDisk runs a script with a small file system of its own at ./disk.
func onDisk(t *testing.T, options, script string, args ...string) string {
	t.Helper()
	testprog.NeedRoot(t)
	script = `truestack() { "$0" "$@"; }; mkdir disk && mount -t tmpfs -o ` + options + ` none disk && exec 2>&1 && ` + script
	cmd := exec.Command(testprog.Need(t, "unshare"), append([]string{"-m", "sh", "-c", script, testprog.Truestack(t)}, args...)...)
	cmd.Dir = t.TempDir()
	return testprog.Output(t, cmd)
}

func TestCacheThatCannotBeWrittenOnlyCostsTime(t *testing.T) {
	const script = `export TRUESTACK_CACHE=$PWD/disk/cache
		seq 150000 161000 >addresses
		for run in 1 2 3; do truestack symbolize -e "$1" <addresses >$run || exit; done; cmp 1 3
		truestack dump "$2" | grep -c 'complete,'
		! truestack symbolize --index -e "$1"
		find disk -type f -size +1 | wc -l`
	libc, pid := strings.TrimSpace(testprog.Run(t, "", "gcc", "-print-file-name=libc.so.6")), start(t, compile(t, "deep.c"), "3")
	for options, cause := range map[string]string{"ro": "read-only file system", "size=64k": "no space left on device"} {
		out := onDisk(t, options, script, libc, pid)
		if lines := strings.Split(out, "\n"); len(lines) != 4 || lines[0] != "2" || !strings.Contains(lines[1], cause) || lines[2] != "0" {
			t.Errorf("with %s, want two stacks, one error and no file, got:\n%s", options, out)
		}
	}
}

func TestFullDiskLeavesTheOldFileAndWritesTheOthers(t *testing.T) {
	for _, command := range []string{"report in -o disk/a.html -o b.folded", "record -o disk/a.html -o b.folded true"} {
		script := `echo 'a;b 1' >in; echo old >disk/a.html; ! truestack ` + command
		out := onDisk(t, "size=8k", script+` && ls -A disk b.folded && cat disk/a.html`)
		if !strings.Contains(out, "free some space") || !strings.HasSuffix(out, "\nb.folded\n\ndisk:\na.html\nold\n") {
			t.Errorf("%s gives:\n%s", command, out)
		}
	}
}

func TestFullDiskIsNamedWhenACoreIsUnpacked(t *testing.T) {
	core := testprog.Gcore(t, start(t, testprog.Compile(t, "gcc", "-pthread", testprog.Testdata("dump", "threads.c")), "wait", "0"))
	out := onDisk(t, "size=8k", `zstd -q "$1" -o core.zst && ! TMPDIR=disk truestack dump core.zst && ls -A disk`, core)
	if !strings.Contains(out, "set TMPDIR to a larger folder") || strings.Count(out, "\n") != 1 {
		t.Errorf("got:\n%s", out)
	}
}

func TestFullStandardOutputIsAFailure(t *testing.T) {
	prog := compile(t, "deep.c")
	for _, command := range []string{`dump "$2"`, `dump --format json "$2"`, `symbolize -e "$1" 0x1000`, `symbolize -e "$1" <addresses`} {
		wantLine(t, capped(t, 400, `echo 0x1000 >addresses; truestack `+command+` >/dev/full`, prog, start(t, prog, "3")), 1, "no space left")
	}
}

// The program's file is cut short, and then the program ends of it, while truestack has it mapped.
func TestProgramThatShrinksWhileItIsRecorded(t *testing.T) {
	lib := library(t, "void spin(void) { for (volatile int i = 0; i < 1000000; i++); }", "-g")
	source := fmt.Sprintf(`#include <time.h>
		#include <unistd.h>
		void spin(void);
		int main(void) { while (clock() < CLOCKS_PER_SEC / 10) spin(); truncate(%q, 0); _exit(0); }`, lib)
	r := &testprog.Recording{}
	stacks := r.Run(t, "--", testprog.Compile(t, "gcc", "-Wl,-z,now", testprog.WriteFile(t, "main.c", source), lib))
	if stacks.Total() == 0 || stacks.With("spin").Total() > 0 || !strings.Contains(r.Stderr, lib) {
		t.Errorf("want samples with no names from the library, and a warning:%v\n%s", stacks, r.Stderr)
	}
}

// checkDump takes a dump of a process that may be gone at any moment. It reports whether that had
// an exact stack of a thread at work.
func checkDump(t *testing.T, pid int, excuse string) bool {
	t.Helper()
	r := capped(t, 400, `truestack dump --format json "$1"`, fmt.Sprint(pid))
	if r.Status != 0 {
		if lines := strings.Split(strings.TrimSpace(r.Stderr), "\n"); r.Stdout != "" || !strings.Contains(lines[len(lines)-1], excuse) {
			t.Errorf("a dump fails with:\n%s%s", r.Stdout, r.Stderr)
		}
		return false
	}
	stacks := testprog.Fold(testprog.ParseDump(t, r.Stdout).Threads...).Exact()
	for _, function := range []string{"spin", "leave"} {
		if wrong := stacks.With(function).Without("^;clone*;start_thread;" + function); len(wrong) > 0 {
			t.Errorf("wrong stacks:%v", wrong)
		}
	}
	return stacks.With("spin").Total() > 0
}

func TestTargetThatExecsAllTheTime(t *testing.T) {
	cmd := exec.Command(compile(t, "restless.c"), "exec", "8000")
	testprog.Start(t, cmd)
	dumps := 0
	testprog.WaitFor(t, "30 dumps", func() bool {
		if checkDump(t, cmd.Process.Pid, "started another program") {
			dumps++
		}
		return dumps == 30
	})
	r := &testprog.Recording{Enough: func(f testprog.Folded) bool { return f.With("spin").Total() >= 100 }}
	r.Attach(t, cmd.Process.Pid).With("spin").WantShare(t, "^;clone*;start_thread;spin", 0.9)
	tasks, _ := filepath.Glob(procfs.Path(cmd.Process.Pid, "task/*/status"))
	for _, task := range tasks {
		if status, _ := os.ReadFile(task); strings.Contains(string(status), "stop") {
			t.Errorf("a thread is left stopped:\n%.200s", status)
		}
	}
	if status, err := procfs.ReadStatus(cmd.Process.Pid); err != nil || status.Exited() && len(tasks) == 1 {
		t.Errorf("the target is gone: %v, %v", status, err)
	}
}

// The target lives longer each time, until it has often outlived both a dump and an attach.
func TestTargetThatEndsMeanwhile(t *testing.T) {
	prog := compile(t, "restless.c")
	for i, dumps, recordings := 0, 0, 0; dumps < 20 || recordings < 5; i++ {
		if i == 300 {
			t.Fatalf("only %d dumps and %d recordings succeeded", dumps, recordings)
		}
		cmd := exec.Command(prog, "exit", fmt.Sprint(i*i*10))
		testprog.Start(t, cmd)
		if i%4 != 0 {
			if checkDump(t, cmd.Process.Pid, " end") {
				dumps++
			}
		} else if r := capped(t, 400, `truestack record --capture perf -p "$1" -o a.folded && ls -A`, fmt.Sprint(cmd.Process.Pid)); r.Stdout == "a.folded\n" {
			recordings++
		} else if !strings.Contains(r.Stderr, "no such process") {
			t.Errorf("a recording fails with:\n%s%s", r.Stdout, r.Stderr)
		}
		stuck := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
		if err := cmd.Wait(); !stuck.Stop() || err != nil {
			t.Fatalf("%v does not end by itself: %v", cmd.Args, err)
		}
	}
}
