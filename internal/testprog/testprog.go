// Package testprog builds and runs the programs that tests need.
package testprog

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// Need returns the path of a tool. If it is missing the test is skipped, or fails under CI=true.
func Need(t testing.TB, tool string) string {
	t.Helper()
	path, err := exec.LookPath(tool)
	if err != nil {
		Missing(t, tool+" is not installed")
	}
	return path
}

// Tool is like Need, for a path in the folder where the Makefile puts what Debian does not have.
func Tool(t testing.TB, path string) string {
	t.Helper()
	cache, _ := os.UserCacheDir()
	path = filepath.Join(cmp.Or(os.Getenv("TRUESTACK_TOOLS"), filepath.Join(cache, "truestack-tools")), path)
	if _, err := os.Stat(path); err != nil {
		Missing(t, path+" is not there; the make target for this test fetches it")
	}
	return path
}

// NeedRoot is like Need, for privilege.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "this test must run as root")
	}
}

// Missing skips the test for want of something that "make test" provides, or fails it under CI=true.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// root is found before any test can change the working folder. A release's flags leave no path in the program.
var root = findRoot()

func findRoot() string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "testprog")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// Root returns the top folder of the source tree.
func Root() string { return root }

// Testdata returns a path under the top-level testdata folder.
func Testdata(elem ...string) string {
	return filepath.Join(append([]string{Root(), "testdata"}, elem...)...)
}

// TempDir is like t.TempDir, but any user can read it and run programs from it.
func TempDir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Dir(dir)} {
		if err := os.Chmod(path, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// WritableDir is a TempDir in which any user can make files.
func WritableDir(t testing.TB) string {
	t.Helper()
	dir := TempDir(t)
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Run runs a tool in dir and returns its standard output. The test fails if the tool does.
func Run(t testing.TB, dir, tool string, args ...string) string {
	t.Helper()
	cmd := exec.Command(Need(t, tool), args...)
	cmd.Dir = dir
	return Output(t, cmd)
}

// Output runs cmd and returns its standard output. The test fails if the command does.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out)
}

// Compile runs a compiler that takes "-o FILE" after the given arguments, and returns that file.
func Compile(t testing.TB, compiler string, args ...string) string {
	t.Helper()
	out := filepath.Join(TempDir(t), "prog")
	Run(t, "", compiler, append(args[:len(args):len(args)], "-o", out)...)
	return out
}

// Plain builds a program that spins in main;outer;spin for the seconds that it is given.
func Plain(t testing.TB, flags ...string) string {
	t.Helper()
	return Compile(t, "gcc", append([]string{"-O2", "-fno-optimize-sibling-calls", Testdata("cases", "plain.c")}, flags...)...)
}

// Case builds one of the programs in testdata/cases and returns its path.
func Case(t testing.TB, name string) string {
	t.Helper()
	out := TempDir(t)
	script, err := os.ReadFile(Testdata("cases", name, "build.sh"))
	if err != nil {
		t.Fatal(err)
	}
	for _, tool := range []string{"gcc", "clang-19", "clang++-19", "ld.lld-19", "musl-gcc", "dwz", "objcopy", "xz", "rustc"} {
		if bytes.Contains(script, []byte(tool+" ")) || bytes.Contains(script, []byte(tool+")")) {
			Need(t, tool)
		}
	}
	Run(t, Testdata("cases", name), "sh", "build.sh", out)
	return filepath.Join(out, "prog")
}

// Start starts cmd and kills it when the test ends.
func Start(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

// KeepCPUsBusy gives every CPU so many other programs to run until the test ends.
func KeepCPUsBusy(t testing.TB, each int) {
	for range each * runtime.NumCPU() {
		Start(t, exec.Command("sh", "-c", "while kill -0 $PPID; do :; done")) // a test that times out runs no clean-up
	}
}

// WaitFor fails the test unless done soon holds.
func WaitFor(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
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
		hasEnded := isZombie(cmd.Process.Pid)
		text, _, ready = strings.Cut(ReadFile(t, out.Name()), "ready\n")
		if hasEnded && !ready {
			t.Fatalf("%v has ended:\n%s", cmd.Args, text)
		}
		return ready
	})
	return text
}

// isZombie reports whether all threads of a child have ended.
func isZombie(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return bytes.Contains(status, []byte("\nState:\tZ")) && bytes.Contains(status, []byte("\nThreads:\t1\n"))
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
