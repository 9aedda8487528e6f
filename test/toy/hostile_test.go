package toy_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// A long plan is followed by as long a rest. With none these programs keep between a twentieth and a third of their time.
func TestHostileFramesAreMarkedAndLeaveTheProgramItsTime(t *testing.T) {
	testprog.NeedRoot(t)
	commands := testprog.HostileCommands(t)
	testprog.KeepCPUsBusy(t, 1) // a rest must not go to other programs
	for _, name := range []string{"toy-cycle", "toy-unmapped", "toy-scattered", "python-huge"} {
		t.Run(name, func(t *testing.T) {
			const least, tries = 0.35, 5 // time that the machine's host takes counts against the program
			r := testprog.Recording{Flags: []string{"--capture", "bpf", "-F", "999"}}
			best := 0.0
			for try := 0; try < tries && best < least; try++ {
				r.Enough = func(f testprog.Folded) bool { return f.With("measure").Total() >= 50 }
				wantCutAndTrue(t, r.Spin(t, commands[name]...).With("measure"))
				var gap, share float64
				if _, err := fmt.Sscan(r.Stdout, &gap, &share); err != nil {
					t.Fatalf("it printed %q: %v", r.Stdout, err)
				}
				t.Logf("it kept %.0f%%", 100*share)
				best = max(best, share)
			}
			if best < least {
				t.Errorf("the program kept only %.0f%% of its CPU time", 100*best)
			}
			if name == "toy-unmapped" && !strings.Contains(r.Stderr, "to let the program run on") {
				t.Errorf("no warning says why samples are missing:\n%s", r.Stderr)
			}
		})
	}
}

// cutAndTrue is a mark, whatever could be told of the interpreter's frames, and the native calls that it has made.
var cutAndTrue = regexp.MustCompile(`^\[truncated: (memory-missing|bad-address)\];(toy_run;|(inner;)+|PyCFuncPtr_call;.*ffi_call;.*)measure(;|$)`)

func wantCutAndTrue(t *testing.T, stacks testprog.Folded) {
	t.Helper()
	for folded, count := range stacks {
		if !cutAndTrue.MatchString(folded) {
			t.Fatalf("%d samples are not marked, or have calls that cannot happen: %.1000s", count, folded)
		}
	}
}
