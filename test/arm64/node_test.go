//go:build kernels

package arm64_test

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

const node = "/node/bin/node "

// bootNode runs conda-forge's Node on Debian's libraries. Debian's own is stripped of V8's builtins.
func bootNode(t *testing.T) *guest {
	own, home := t.TempDir(), testprog.Tool(t, "arm64-node20")
	testprog.Run(t, own, "mkdir", "-p", "node/bin", "node/lib")
	testprog.Run(t, own, "cp", home+"/bin/node", "node/bin")
	testprog.Run(t, own, "cp", "-r", testprog.Testdata("node"), "scripts")
	const library = "lib/libnode.so.115"
	if err := os.WriteFile(filepath.Join(own, "node", library), withDebiansICU(t, filepath.Join(home, library)), 0o755); err != nil {
		t.Fatal(err)
	}
	return boot(t, own, "trixie-arm64", "none")
}

// withDebiansICU returns a library that imports ICU 76 in place of 75, whose names differ by that number.
// The imports become weak, since 76 lacks a few that these scripts do not use.
func withDebiansICU(t *testing.T, path string) []byte {
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	data := []byte(testprog.ReadFile(t, path))
	contents := func(name string) []byte { return data[file.Section(name).Offset:][:file.Section(name).Size] }
	renames := []string{".so.75\x00", ".so.76\x00"}
	newer := strings.NewReplacer("_75", "_76")
	for i, symbol := range symbols {
		if symbol.Section == elf.SHN_UNDEF && strings.Contains(symbol.Name, "_75") {
			renames = append(renames, symbol.Name+"\x00", newer.Replace(symbol.Name)+"\x00")
			const infoAt = 4
			contents(".dynsym")[(1+i)*elf.Sym64Size+infoAt] = elf.ST_INFO(elf.STB_WEAK, elf.ST_TYPE(symbol.Info))
		}
	}
	names := contents(".dynstr")
	copy(names, strings.NewReplacer(renames...).Replace(string(names)))
	return data
}

var mixedScriptCallers = map[string][]string{
	"round":  {"(anonymous)"},
	"step":   {"round"},
	"fib":    {"step", "fib"},
	"total":  {"step"},
	"Square": {"step"},
}

func TestNode(t *testing.T) {
	g := bootNode(t)
	t.Run("dump", func(t *testing.T) {
		want := testprog.NodePlaces(g.await(t, node+"/scripts/blocked.js"))
		g.run(t, "until grep -q futex /proc/$pid/wchan; do sleep 1; done")
		for name, threads := range g.dumps(t, "--view managed") {
			if got := testprog.ScriptPlaces(threads[0]); len(want) < 8 || !slices.Equal(got, want) || threads[0].End != "complete" {
				t.Errorf("%s gives %s\n%v, want\n%v", name, threads[0].End, got, want)
			}
		}
	})
	for name, tier := range map[string]string{"optimized": "--opt", "baseline": "--max-optimized-bytecode-size=0", "interpreted": "--no-opt --no-sparkplug"} {
		t.Run(name, func(t *testing.T) {
			const chain = "^;_start;*;node::Start;*;Module._compile;(anonymous);main;outer;middle;leaf"
			g.spin(t, node+tier+" /scripts/chain.js", 2000, "main;outer").With("Module._compile;*;main").WantShare(t, chain, 0.9)
		})
		t.Run(name+" calls", func(t *testing.T) {
			stacks := g.spin(t, node+tier+" --expose-gc /scripts/mixed.js", 5000, "step", "Square", "total") // optimized, little is left of these two
			stacks.WantShare(t, "^", 0.98)
			wantCallers(t, stacks, mixedScriptCallers)
		})
	}
}
