package testprog

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

var scratchDir, commandPackage string

// Main runs a package's tests with an empty cache folder, and removes what [Truestack] built.
// Call it from TestMain.
func Main(m interface{ Run() int }) { MainWith(m, "./cmd/truestack") }

// MainWith is like [Main], but builds truestack from another package of the project.
func MainWith(m interface{ Run() int }, command string) {
	commandPackage = command
	dir, err := os.MkdirTemp("", "truestack-test-")
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err == nil {
		err = os.Setenv("TRUESTACK_CACHE", filepath.Join(dir, "cache"))
	}
	if err == nil {
		err = os.Unsetenv("DEBUGINFOD_URLS")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	scratchDir = dir
	status := m.Run()
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// goCommand has the flags of a release, as the Makefile does, so that all share one build cache.
func goCommand(args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath")
	return cmd
}

// shared holds what buildOnce has made, by its key.
var shared = struct {
	sync.Mutex
	folders map[string]string
}{folders: map[string]string{}}

// buildOnce returns a folder that build has filled. It lasts as long as the package's tests, which must not change it.
func buildOnce(t testing.TB, key string, build func(dir string)) string {
	t.Helper()
	if scratchDir == "" {
		t.Fatal("a shared fixture needs testprog.Main")
	}
	shared.Lock()
	defer shared.Unlock()
	if _, isBuilt := shared.folders[key]; !isBuilt {
		dir := filepath.Join(scratchDir, fmt.Sprint("fixture", len(shared.folders)))
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		build(dir)
		shared.folders[key] = dir
	}
	return shared.folders[key]
}

// BuildGo builds a package or a file of the project, and returns the program.
func BuildGo(t testing.TB, source string) string {
	t.Helper()
	out := filepath.Join(TempDir(t), "prog")
	Output(t, goCommand("build", "-o", out, source))
	return out
}

var buildBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(scratchDir, "truestack")
	cmd := goCommand("build", "-o", path, commandPackage)
	if os.Getenv("TRUESTACK_TEST_RACE") != "" {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1", "GOFLAGS=-race")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building truestack: %w\n%s", err, out)
	}
	return path, nil
})

// Truestack returns the path of the truestack binary, which is built once for each test package.
func Truestack(t testing.TB) string {
	t.Helper()
	if scratchDir == "" {
		t.Fatal("testprog.Truestack needs testprog.Main")
	}
	path, err := buildBinary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// GoFixture builds the program in a folder with a toolchain, which need not be ours. Env is added to ours.
func GoFixture(t testing.TB, toolchain, dir string, env []string, flags ...string) string {
	t.Helper()
	out := filepath.Join(TempDir(t), "prog")
	cmd := exec.Command(Need(t, toolchain), append([]string{"build", "-o", out}, flags...)...)
	cmd.Dir = dir
	cmd.Env = slices.Concat(os.Environ(), []string{"GOROOT=", "GOFLAGS=", "CC=gcc"}, env)
	Output(t, cmd)
	return out
}
