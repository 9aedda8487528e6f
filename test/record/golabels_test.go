package record_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func eachLabelledGo(t *testing.T, test func(t *testing.T, prog string)) {
	testprog.NeedRoot(t)
	testprog.Each(t, "TRUESTACK_TEST_GO", "go", func(t *testing.T, toolchain string) {
		test(t, buildGo(t, toolchain, "golabels", false, "-ldflags=-s -w"))
	})
}

func TestGoSamplesCarryLabels(t *testing.T) {
	eachLabelledGo(t, func(t *testing.T, prog string) {
		dir := t.TempDir()
		files := []string{filepath.Join(dir, "a.pb.gz"), filepath.Join(dir, "a.jsonl")}
		r := testprog.Recording{Flags: []string{"-o", files[0], "-o", files[1]}}
		all := r.Spin(t, prog)
		for _, file := range files {
			for fruit, other := range map[string]string{"apple": "berry", "berry": "apple"} {
				own := "main." + fruit + ".work;main.spin"
				chosen, _ := testprog.Report(t, file, "--label", "fruit="+fruit, "--label", "service=grö*")
				wantNone(t, chosen.With("main."+other+".work"), "have the label of another")
				if got, want := chosen.With(own).Total(), all.With(own).Total(); got == 0 || float64(got) < 0.99*float64(want) {
					t.Errorf("%d of %d samples in %s have their labels", got, want, own)
				}
			}
			many, _ := testprog.Report(t, file, "--label", "key9=9")
			many.With("main.spin").WantShare(t, "main.berry.work", 1)
			testprog.Refuse(t, "fruit=apple", "report", file, "--label", "fruit=pear")
		}
		// Go's own tool finds them too.
		if tags := testprog.Pprof(t, "", "-tags", files[0]); !strings.Contains(tags, "fruit") || !strings.Contains(tags, "berry") {
			t.Errorf("pprof shows:\n%s", tags)
		}
	})
}

func TestGoWaitsShowTheGoroutines(t *testing.T) {
	eachLabelledGo(t, func(t *testing.T, prog string) {
		for _, event := range []string{"offcpu", "wall"} {
			saved := filepath.Join(t.TempDir(), "a.pb.gz")
			r := testprog.Recording{Flags: []string{"-e", event, "-o", saved}}
			stacks := r.Run(t, "--", prog, "1")
			receiving, locking := stacks.With("main.receive;*;runtime.gopark").Exact(), stacks.With("main.lock;*;runtime.gopark").Exact()
			alternating := stacks.With("main.alternate;*;time.Sleep;runtime.gopark")
			// All four wait for all the time, so they weigh the same.
			for _, other := range []testprog.Folded{locking, alternating, stacks.With("main.finalize")} {
				if ratio := float64(other.Total()) / float64(receiving.Total()); receiving.Total() == 0 || ratio < 0.7 || ratio > 1.05 {
					t.Errorf("-e %s gives%v%v", event, receiving, other)
				}
			}
			if nap, slumber := stacks.With("main.nap").Total(), stacks.With("main.slumber").Total(); nap == 0 || slumber <= nap {
				t.Errorf("-e %s gives%v", event, alternating)
			}
			listeners, _ := testprog.Report(t, saved, "--label", "role=listener", "--thread", "goroutines: chan receive")
			listeners.WantShare(t, "main.receive", 1)
		}
	})
}

func TestGoProfileGuidesTheCompiler(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "default.pgo.pb.gz")
	r := testprog.Recording{Flags: []string{"-o", saved}}
	r.Spin(t, buildGo(t, "go", "golabels", false))
	// Compiling only this package with the profile spares a build of the standard library.
	cmd := exec.Command("go", "build", "-o", filepath.Join(t.TempDir(), "prog"), "-gcflags=-m -pgoprofile="+saved)
	cmd.Dir = testprog.Testdata("record", "golabels")
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	if said, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(said), "PGO devirtualizing interface call w.work") {
		t.Errorf("%v: %.600s", err, said)
	}
}
