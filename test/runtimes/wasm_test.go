package runtimes_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestWasmHasNamesAndLines(t *testing.T) {
	script, described, stripped := testprog.Testdata("node", "wasm.js"), testprog.Wasm(t, "-g"), testprog.Wasm(t, "-Wl,--strip-all")
	eachNode(t, func(t *testing.T, node string) {
		for _, tier := range []string{"--liftoff-only", "--no-liftoff --no-experimental-wasm-inlining"} {
			if node != testprog.Need(t, "node") && !strings.Contains(testprog.Run(t, "", node, "--v8-options"), "--experimental-wasm-inlining ") {
				tier = strings.Replace(tier, "experimental-", "", 1)
			}
			t.Run(tier, func(t *testing.T) {
				command := slices.Concat([]string{node}, strings.Fields(tier), []string{script})
				r := testprog.Recording{Flags: []string{"-F", "3999"}, Enough: func(f testprog.Folded) bool { return f.With("drive").Total() > 4000 }, FirstTry: 1.7}
				r.Spin(t, append(command, described)...).With("drive").WantShare(t, "drive;*;churn;stir", 0.99)
			})
		}
		_, thread := blockedIn(t, exec.Command(node, script, described, "block"), "managed", "report")
		var places []string
		for _, f := range thread.Frames {
			if strings.HasSuffix(f.File, "kernel.c") {
				places = append(places, fmt.Sprint(f.Function, ":", f.Line))
			}
		}
		if !slices.Equal(places, []string{"stir:12", "churn:18"}) {
			t.Errorf("it is at %v in %v", places, thread.Frames)
		}
		_, thread = blockedIn(t, exec.Command(node, script, stripped, "block"), "managed", "report")
		testprog.Fold(thread).Want(t, 1, "drive;wasm-function[1];wasm-function[2];report")
	})
}

func TestWasmModuleThatIsFreedLendsNoName(t *testing.T) {
	apple, berry := testprog.Wasm(t, "-DLEAF=apple"), testprog.Wasm(t, "-DLEAF=berry")
	eachNode(t, func(t *testing.T, node string) {
		r := testprog.Recording{Flags: []string{"-F", "3999"}}
		r.Enough = func(f testprog.Folded) bool { return min(f.With("apple").Total(), f.With("berry").Total()) > 300 }
		stacks := r.Spin(t, node, "--expose-gc", testprog.Testdata("node", "wasm.js"), apple, berry)
		stacks.WantNone(t, "viaApple;*;berry", "viaBerry;*;apple")
	})
}
