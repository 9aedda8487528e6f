// Package runtimes_test runs truestack on Node, the JVM and a small JIT.
package runtimes_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/testprog/findings"
	"github.com/truestack-dev/truestack/internal/verify"
	"github.com/truestack-dev/truestack/stack"
)

func TestMain(m *testing.M) { testprog.Main(m) }

// foldByThread gives the managed frames of each stack, after the name of its thread.
func foldByThread(p *profile.Profile) testprog.Folded {
	return profiletest.ByThread(p, stack.ViewManaged)
}

// checkRealWork wants 99% of the samples complete, and 99% of the managed frames named.
func checkRealWork(t *testing.T, command []string) {
	testprog.NeedRoot(t)
	saved := filepath.Join(t.TempDir(), "a.pb.gz")
	stacks := (&testprog.Recording{Flags: []string{"-o", saved}}).Run(t, append([]string{"--"}, command...)...)
	stacks.WantShare(t, "^", 0.99)
	p := profiletest.Open(t, saved)
	var managed, named int64
	for _, sample := range p.Samples {
		for _, frame := range p.Stack(sample.Stack, stack.Filter{View: stack.ViewManaged}, nil).Frames {
			managed += sample.Count
			if frame.Function != "" && !strings.HasPrefix(frame.Function, "[") {
				named += sample.Count
			}
		}
	}
	t.Logf("%.2f%% of %d managed frames are named", 100*float64(named)/float64(managed), managed)
	if managed == 0 || 100*named < 99*managed {
		t.Error("want 99%")
	}
}

// checkEveryInstruction wants 98% of the stacks right and none wrong, with that share of steps in generated code.
// One collection or compilation on another thread can take nearly all the steps, so a run that is right but
// has too few of them there is repeated.
func checkEveryInstruction(t *testing.T, count int, module string, share float64, args ...string) {
	const tries = 4
	for range tries {
		if generated := judgeSteps(t, int64(count), module, args); t.Failed() || float64(generated) >= share*float64(count) {
			return
		}
	}
	t.Errorf("none of %d runs had %.0f%% of its steps in generated code", tries, 100*share)
}

// judgeSteps returns how many of them were in the module.
func judgeSteps(t *testing.T, steps int64, module string, args []string) (generated int64) {
	r := testprog.Try(t, nil, append([]string{"verify", "--format", "json", "--steps", fmt.Sprint(steps)}, args...)...)
	var report verify.Report
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil {
		t.Fatalf("%v\n%s", err, r.Stderr)
	}
	if counts := report.Modules[module]; counts != nil {
		generated = counts.Steps
	}
	t.Logf("%+v, %d in generated code", report.Counts, generated)
	if report.Steps < steps || report.Wrong > 0 || 100*(report.Exact+report.Consistent) < 98*steps {
		t.Error(findings.Describe(&report))
	}
	return generated
}
