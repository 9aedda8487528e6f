package runtimes_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestJVMClassUnloading(t *testing.T) {
	classes := twins{
		crossed: []string{"Unload.viaApple;*;Berry.*", "Unload.viaBerry;*;Apple.*", "Apple.*;*;Berry.*", "Berry.*;*;Apple.*"},
		own:     []string{"Unload.viaApple;Apple.run", "Unload.viaBerry;Berry.run"},
	}
	collectors := []string{"-XX:+UseG1GC", "-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseZGC", "-XX:+UseShenandoahGC"}
	eachJVM(t, func(t *testing.T, java []string) {
		for _, collector := range collectors[:testprog.Scaled(1, len(collectors))] {
			t.Run(collector, func(t *testing.T) {
				command := slices.Concat(java, []string{collector, "Unload"})
				r := testprog.Recording{Enough: func(f testprog.Folded) bool { return f.With("Unload.viaApple").Total() > 500 }}
				stacks := r.Spin(t, command...)
				classes.check(t, stacks)
				// A sample that cannot be walked as far as viaApple counts against it too.
				running := stacks.With("Unload.viaApple").Without("Unload.load").Total() + stacks.With("[truncated*").Total()/2
				named := stacks.With("Unload.viaApple;Apple.run").Exact().Without("[unknown*").Total()
				t.Logf("%d of %d samples of Apple are named", named, running)
				if 10*named < 9*running {
					t.Errorf("want 90%%:%v", stacks.With("[*"))
				}
				classes.underHardships(t, nil, command)
			})
		}
	})
}

// strippedJVM returns the option that makes java load a copy of its libjvm.so with no symbol table.
func strippedJVM(t *testing.T, java string) string {
	home, copied := filepath.Dir(filepath.Dir(testprog.Beside(t, java, "javac"))), testprog.TempDir(t)
	testprog.Run(t, "", "cp", "-rs", home+"/.", copied)
	library := "/lib/server/libjvm.so"
	if err := os.Remove(copied + library); err != nil {
		t.Fatal(err)
	}
	testprog.Run(t, "", "strip", "-o", copied+library, home+library)
	return "-XXaltjvm=" + filepath.Dir(copied+library)
}

func TestStrippedJVMNamesRightOrWarns(t *testing.T) {
	const warning = "may lend its names"
	eachJVM(t, func(t *testing.T, java []string) {
		java = append(java, strippedJVM(t, java[0]))
		r := testprog.Recording{Enough: func(f testprog.Folded) bool { return f.With("Unload.viaApple;Apple.run").Total() > 100 }}
		stacks := r.Spin(t, slices.Concat(java, []string{"-XX:+UseG1GC", "Unload"})...)
		stacks.WantNone(t, "Unload.viaApple;*;Berry.*", "Unload.viaBerry;*;Apple.*")
		if strings.Contains(r.Stderr, warning) {
			t.Errorf("with G1 it says:\n%s", r.Stderr)
		}
		saved := filepath.Join(t.TempDir(), "a.pb.gz")
		r.Run(t, slices.Concat([]string{"-o", saved, "--"}, java, []string{"-XX:+UseShenandoahGC", "Unload", "1"})...)
		if !strings.Contains(r.Stderr, warning) || !strings.Contains(testprog.Succeed(t, "report", saved).Stderr, warning) {
			t.Errorf("with Shenandoah it says:\n%s", r.Stderr)
		}
	})
}

func TestAnnouncedCodeAtOneAddress(t *testing.T) {
	jit := buildJIT(t)
	for _, mode := range []string{"jitdump", "perfmap", "gdb"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			functions := twins{crossed: []string{"run_a;*;jit_b", "run_b;*;jit_a"}, own: []string{"run_a;*;jit_a", "run_b;*;jit_b"}}
			functions.cleanUp = func(stdout string) {
				_ = os.Remove("/tmp/perf-" + strings.TrimSpace(stdout) + ".map") // only one mode makes it
			}
			functions.underHardships(t, nil, []string{jit, mode, "twins"})
		})
	}
}

func TestNodeFunctionsAtOneAddress(t *testing.T) {
	functions := twins{
		crossed: []string{"viaApple;*;berry*", "viaBerry;*;apple*", "apple*;*;berry*", "berry*;*;apple*"},
		own:     []string{"viaApple;appleRun", "viaBerry;berryRun"},
	}
	eachNode(t, func(t *testing.T, node string) {
		functions.underHardships(t, []string{"--view", "managed"}, []string{node, "--expose-gc", script("twins.js")})
	})
}
