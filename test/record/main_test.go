// Package record_test runs "truestack record" on real programs.
package record_test

import (
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

// compile builds a program in testdata/record, with no frame pointers unless the flags ask for them.
func compile(t *testing.T, source string, flags ...string) string {
	t.Helper()
	usual := []string{"-g", "-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", testprog.Testdata("record", source)}
	return testprog.Compile(t, "gcc", slices.Concat(usual, flags)...)
}

func withBPF(t *testing.T, flags ...string) *testprog.Recording {
	t.Helper()
	return new(testprog.WithBPF(t, flags...))
}

// unprivileged leaves the choice of capture to truestack, which must then fall back on perf events.
func unprivileged() *testprog.Recording {
	return &testprog.Recording{Unprivileged: true}
}

// halting needs no privilege, and gets none.
func halting() *testprog.Recording {
	return &testprog.Recording{Unprivileged: true, Flags: []string{"--capture", "ptrace"}}
}

// usesPerf holds for what unprivileged returns.
func usesPerf(r *testprog.Recording) bool { return !slices.Contains(r.Flags, "--capture") }

var captures = []string{"bpf", "unprivileged", "ptrace"}

func withEachCapture(t *testing.T, test func(*testing.T, *testprog.Recording)) {
	t.Helper()
	withCaptures(t, captures, test)
}

func withCaptures(t *testing.T, names []string, test func(*testing.T, *testprog.Recording)) {
	t.Helper()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			switch name {
			case "bpf":
				test(t, withBPF(t))
			case "ptrace":
				test(t, halting())
			default:
				test(t, unprivileged())
			}
		})
	}
}

// wantAll fails unless every one of the stacks is exact and holds the run.
func wantAll(t *testing.T, stacks testprog.Folded, run string) {
	t.Helper()
	if len(stacks) == 0 || stacks.With(run).Exact().Total() != stacks.Total() {
		t.Errorf("of %d samples, not all are exact and hold %s:%v%v", stacks.Total(), run, stacks.Without(run), stacks.With(run).With("[*"))
	}
}

func wantNone(t *testing.T, stacks testprog.Folded, what string) {
	t.Helper()
	if len(stacks) > 0 {
		t.Errorf("%s:%v", what, stacks)
	}
}

// The frames below main in a glibc program.
const startUp = "^;_start;__libc_start_main;__libc_start_call_main;"
