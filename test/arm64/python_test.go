//go:build kernels

package arm64_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

var chainCallers = map[string][]string{
	"turn":         {"main"},
	"a3":           {"a2"},
	"b1":           {"Box.__init__"},
	"Box.Lid.fits": {"Box.size"},
	"g2":           {"inner_items"},
	"c2":           {"c1"},
	"k2":           {"key"},
}

func TestPython(t *testing.T) {
	for _, system := range []string{"bookworm-arm64-python", "trixie-arm64-python"} {
		t.Run(system, func(t *testing.T) {
			own := t.TempDir()
			testprog.Run(t, own, "cp", "-r", testprog.Testdata("python"), "scripts")
			testprog.Run(t, own, "aarch64-linux-gnu-gcc", "-O2", "-shared", "-fPIC", "scripts/calls.c", "-o", "calls.so")
			g := boot(t, own, system, "none")
			t.Run("dump", func(t *testing.T) {
				want := strings.Split(strings.TrimSpace(g.await(t, "/usr/bin/python3 /scripts/blocked.py /calls.so")), "\n")
				slices.Sort(want)
				g.run(t, "sleep 1")
				for name, threads := range g.dumps(t, "--view managed") {
					if got := testprog.OwnTraces(threads); !slices.Equal(got, want) {
						t.Errorf("%s gives\n%q, want\n%q", name, got, want)
					}
				}
			})
			t.Run("calls", func(t *testing.T) {
				stacks := g.spin(t, "/usr/bin/python3 /scripts/chains.py", 2000, "turn")
				stacks.WantShare(t, "^;_start;*;Py_RunMain;*;<module>;main", 0.99)
				wantCallers(t, stacks, chainCallers)
			})
			t.Run("callbacks", func(t *testing.T) {
				stacks := g.spin(t, "/usr/bin/python3 /scripts/mixed.py /calls.so", 100, "leaf")
				stacks.With("leaf").WantShare(t, "<module>;main;outer;*;call_back;*;callback;leaf", 0.99)
			})
		})
	}
}
