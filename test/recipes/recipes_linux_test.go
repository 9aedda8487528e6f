// Package recipes_test runs the commands of docs/recipes.md, and compares their output with the page's.
package recipes_test

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

// A reader follows the page in a copy of the files that it needs.
type reader struct {
	isRoot    bool
	home, dir string
}

func newReader(t *testing.T, isRoot bool) *reader {
	t.Helper()
	clone := testprog.TempDir(t)
	testprog.Run(t, testprog.Root(), "cp", "-r", "--parents", "examples/recipes", "testdata/firmware", clone)
	testprog.Run(t, clone, "rm", "-rf", "examples/recipes/out")
	// Nobody cannot reach Go's caches, so "make build" finds the binary that the tests have built.
	testprog.Run(t, clone, "install", "-D", testprog.Truestack(t), "bin/truestack")
	testprog.Run(t, clone, "cp", testprog.WriteFile(t, "Makefile", "build: bin/truestack\n"), ".")
	if !isRoot {
		testprog.Run(t, clone, "chown", "-R", "nobody", ".")
	}
	return &reader{isRoot: isRoot, home: clone, dir: clone}
}

// After each command the shell prints its status between two NULs, and keeps it in $?.
const afterCommand = "\nstatus=$?; printf '\\0%d\\0' $status; (exit $status)\n"

// follow runs a block. One with sudo runs as root whoever the reader is, in the reader's folder.
func (r *reader) follow(t *testing.T, b block) {
	t.Helper()
	var script strings.Builder
	script.WriteString("exec 2>&1; sudo() { \"$@\"; }\n")
	for _, s := range b.steps {
		script.WriteString(s.command + afterCommand)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", script.String()+"printf %s \"$PWD\"")
	cmd.Dir, cmd.Env, cmd.WaitDelay = r.dir, []string{"PATH=/usr/bin:/bin", "HOME=" + r.home}, time.Second
	if !r.isRoot && !b.usesSudo() {
		testprog.DropPrivilege(cmd)
	}
	parts := strings.Split(testprog.Output(t, cmd), "\x00")
	r.dir = parts[2*len(b.steps)]
	for i, s := range b.steps {
		output, status := parts[2*i], parts[2*i+1]
		if failed := status != "0"; failed != s.showsFailure() {
			t.Fatalf("%s: the status is %s, after:\n%s", s.command, status, output)
		}
		if line, isMissing := firstMissing(s.shown, output); isMissing {
			t.Errorf("%s: the page shows\n%s\nbut the output is:\n%s", s.command, line, output)
		}
	}
}

func TestRecipes(t *testing.T) {
	testprog.NeedRoot(t)
	for _, tool := range []string{"make", "cc", "/usr/bin/python3", "riscv64-unknown-elf-gcc", "qemu-system-riscv32"} {
		testprog.Need(t, tool)
	}
	page := testprog.ReadFile(t, filepath.Join(testprog.Root(), "docs", "recipes.md"))
	blocks := parseBlocks(page)
	commands := 0
	for _, b := range blocks {
		commands += len(b.steps)
	}
	if commands == 0 || commands != strings.Count(page, " $ ") {
		t.Fatalf("found %d of the page's %d commands", commands, strings.Count(page, " $ "))
	}
	for name, isRoot := range map[string]bool{"root": true, "nobody": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReader(t, isRoot)
			for _, b := range blocks {
				if !isRoot || !b.withoutRoot {
					r.follow(t, b)
				}
			}
		})
	}
}
