package record_test

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// The cases whose callers lie outside the one stretch of stack that a perf event copies.
var beyondPerf = []string{"go-cgo", "large-frame", "sigaltstack"}

func TestCases(t *testing.T) {
	files, err := filepath.Glob(testprog.Testdata("cases", "*", "expect"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	firstTries := map[string]float64{}
	for _, file := range files {
		name := filepath.Base(filepath.Dir(file))
		t.Run(name, func(t *testing.T) {
			expect, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			run := strings.Split(string(expect), "\n")[1]
			prog := testprog.Case(t, name)
			// All captures feed one walker, so a short run gives a case only one of the two that need no privilege.
			chosen := captures
			if !*testprog.Full && !slices.Contains(beyondPerf, name) {
				chosen = []string{captures[0], captures[1+len(name)%2]}
			}
			withCaptures(t, chosen, func(t *testing.T, r *testprog.Recording) {
				if r.Unprivileged {
					giveToNobody(t, filepath.Dir(prog))
				}
				r.Flags = append(r.Flags, "-F", "2999")
				// On a busy machine the start of a program can take forty samples.
				r.Enough = func(stacks testprog.Folded) bool { return stacks.Total() >= 900 }
				capture := path.Base(t.Name())
				r.FirstTry = firstTries[capture]
				stacks := r.Spin(t, prog)
				firstTries[capture] = max(0.4, min(r.Needed(stacks), 2))
				wantNone(t, stacks.With("wrong_*"), "decoys gave their names")
				if !usesPerf(r) || !slices.Contains(beyondPerf, name) {
					stacks.WantShare(t, run, 0.9)
					return
				}
				// What the capture holds must be the true inner end of the stack, and marked as cut.
				frames := strings.Split(run, ";")
				inner := strings.Join(frames[len(frames)-2:], ";")
				wantNone(t, stacks.With(inner).Without("^;[truncated: memory-missing]"), "stacks are not marked as cut")
				if cut := stacks.With(inner); stacks.Share(cut) < 0.9 {
					t.Errorf("few stacks hold %s:%v", inner, stacks)
				}
			})
		})
	}
}

// giveToNobody lets a case that links and renames its own files do so without privilege.
func giveToNobody(t *testing.T, dir string) {
	t.Helper()
	if os.Geteuid() == 0 {
		testprog.Run(t, "", "chown", "-R", "65534", dir)
	}
}

func TestReusedAddressesKeepTheirOwnNames(t *testing.T) {
	prog := testprog.Case(t, "dlclose")
	withEachCapture(t, func(t *testing.T, r *testprog.Recording) {
		r.Enough = testprog.HoldsAll(100, "in_first", "in_second")
		stacks := r.Spin(t, prog)
		wantAll(t, stacks.With("in_first"), startUp+"main;call_first;run;in_first")
		wantAll(t, stacks.With("in_second"), startUp+"main;call_second;run;in_second")
	})
}

func TestOverwrittenFileGivesNoNames(t *testing.T) {
	source := testprog.Testdata("cases", "plain.c")
	prog := testprog.Compile(t, "gcc", "-g", "-O2", source)
	decoy := testprog.Compile(t, "gcc", "-g", "-O2", "-Dspin=wrong_spin", "-Douter=wrong_outer", source)
	r := withBPF(t)
	// The copy keeps the inode, so our mapping of the program shows the decoy's bytes.
	stacks := r.Spin(t, "sh", "-c", `cp "$1" prog && ./prog $3 && cp "$2" prog`, "sh", prog, decoy)
	wantNone(t, stacks.With("wrong_*"), "the decoy gave its names")
	stacks.WantShare(t, "__libc_start_call_main;prog+0x*", 0.9)
	if !strings.Contains(r.Stderr, "was overwritten") {
		t.Errorf("there is no warning in:\n%s", r.Stderr)
	}
}
