package symbols_test

import (
	"cmp"
	stdelf "debug/elf"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/symbols/source"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/testprog/corpus"
)

var (
	addressCount = flag.Int("addresses", 3000, "how many addresses of each file to compare with llvm-symbolizer")
	extraFile    = flag.String("file", "", "another file to compare")
)

// A place is one frame, with its name not demangled.
type place struct{ function, position string }

func (p place) hasLine() bool { return !strings.HasSuffix(p.position, ":0:0") }

func (s *subject) places(addr uint64) (places []place) {
	s.Visit(addr, func(frames []source.Frame) {
		for _, f := range frames {
			places = append(places, place{cmp.Or(f.Function.Linkage, "??"), fmt.Sprintf("%s:%d:%d", cmp.Or(f.File, "??"), f.Line, f.Column)})
		}
	})
	return places
}

func askLLVM(t *testing.T, path string, addresses []uint64) [][]place {
	t.Helper()
	var input strings.Builder
	for _, addr := range addresses {
		fmt.Fprintf(&input, "%#x\n", addr)
	}
	cmd := exec.Command(testprog.Need(t, "llvm-symbolizer-19"), "--no-demangle", "-e", path)
	cmd.Stdin = strings.NewReader(input.String())
	var replies [][]place
	for reply := range strings.SplitSeq(strings.TrimSuffix(testprog.Output(t, cmd), "\n\n"), "\n\n") {
		var places []place
		for pair := range slices.Chunk(strings.Split(reply, "\n"), 2) {
			places = append(places, place{pair[0], pair[1]})
		}
		replies = append(replies, places)
	}
	if len(replies) != len(addresses) {
		t.Fatalf("llvm-symbolizer gave %d replies to %d addresses", len(replies), len(addresses))
	}
	return replies
}

func (s *subject) seededAddresses(count int) []uint64 {
	text, random := s.file.Section(".text"), rand.New(rand.NewPCG(1, 2))
	addresses := make([]uint64, count)
	for i := range addresses {
		addresses[i] = text.Addr + random.Uint64N(text.Size)
	}
	return addresses
}

// decoration is a symbol's version, or the mark of a compiler's copy of a function.
var decoration = regexp.MustCompile(`@.*|(\.(cold|part|constprop|isra|lto_priv|localalias|llvm|abi0)(\.\d+)?)+$`)

// symbolsByName reads the symbol tables with the standard library.
func (s *subject) symbolsByName(t *testing.T) map[string][]stdelf.Symbol {
	t.Helper()
	file, err := stdelf.Open(cmp.Or(s.DebugFile(), s.file).Path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	all, _ := file.Symbols()
	byName := map[string][]stdelf.Symbol{}
	for _, symbol := range all {
		name := decoration.ReplaceAllString(symbol.Name, "")
		byName[name] = append(byName[name], symbol)
	}
	return byName
}

// The classes of result that count as agreement.
const (
	identical = "identical"
	alias     = "equal but for an alias or a suffix"
)

// classify says how our frames at an address differ from those of llvm-symbolizer.
func classify(ours, theirs []place, addr uint64, byName map[string][]stdelf.Symbol) string {
	outer := theirs[len(theirs)-1]
	if len(ours) == 0 {
		covers := func(s stdelf.Symbol) bool { return addr-s.Value < s.Size }
		if !theirs[0].hasLine() && !slices.ContainsFunc(byName[decoration.ReplaceAllString(outer.function, "")], covers) {
			return "only they name it, beyond the symbol's size"
		}
		return "only they name it"
	}
	if len(ours) != len(theirs) {
		return "other depth"
	}
	class := identical
	for i, our := range ours {
		their := theirs[i]
		// With no line, LLVM gives the file that the symbol table has for a local symbol.
		if our.position != their.position && (our.hasLine() || their.hasLine()) {
			return "other position"
		}
		if our.function == their.function {
			continue
		}
		ourName, theirName := decoration.ReplaceAllString(our.function, ""), decoration.ReplaceAllString(their.function, "")
		if class = alias; ourName != theirName && !slices.ContainsFunc(byName[ourName], func(a stdelf.Symbol) bool {
			return slices.ContainsFunc(byName[theirName], func(b stdelf.Symbol) bool { return a.Value == b.Value })
		}) {
			return "other name"
		}
	}
	return class
}

// A comparison is the addresses of each class, among those that llvm-symbolizer resolves, and the
// addresses that only we do.
type comparison struct {
	classes  map[string][]uint64
	resolved int
	extra    []uint64
}

func (c comparison) agreed() int { return len(c.classes[identical]) + len(c.classes[alias]) }

func (s *subject) compareWithLLVM(t *testing.T, addresses []uint64) comparison {
	t.Helper()
	c, byName := comparison{classes: map[string][]uint64{}}, s.symbolsByName(t)
	for i, theirs := range askLLVM(t, s.file.Path, addresses) {
		addr := addresses[i]
		ours := s.places(addr)
		if theirs[0].function == "??" && len(theirs) == 1 && (!theirs[0].hasLine() || len(ours) > 0 && ours[0].function != "??") {
			if len(ours) > 0 && ours[len(ours)-1].function != "??" {
				c.extra = append(c.extra, addr)
			}
			continue
		}
		class := classify(ours, theirs, addr, byName)
		if c.classes[class] = append(c.classes[class], addr); class != identical && class != alias && len(c.classes[class]) <= 3 {
			t.Logf("%#x: %s\n  ours   %v\n  theirs %v", addr, class, ours, theirs)
		}
		c.resolved++
	}
	return c
}

// checkWithGDB holds the names and lines at addresses against those of gdb.
func (s *subject) checkWithGDB(t *testing.T, addresses []uint64) {
	t.Helper()
	script := "set print demangle off\nset print asm-demangle off\n"
	for _, addr := range addresses {
		script += fmt.Sprintf("echo @@\\n\ninfo symbol %#x\ninfo line *%#x\n", addr, addr)
	}
	path := writeFile(t, filepath.Join(t.TempDir(), "script"), script)
	replies := strings.Split(testprog.Run(t, "", "gdb", "-nx", "-batch", "-x", path, s.file.Path), "@@\n")[1:]
	byName := s.symbolsByName(t)
	for i, addr := range addresses {
		ours := s.places(addr)
		theirs := []place{{strings.Fields(replies[i])[0], "??:0:0"}}
		if class := classify([]place{{ours[len(ours)-1].function, "??:0:0"}}, theirs, addr, byName); class != identical && class != alias {
			t.Errorf("%#x is %v, but gdb says %s", addr, ours, replies[i])
		}
		if line := strings.Split(ours[0].position, ":")[1]; line != "0" && !strings.Contains(replies[i], "Line "+line+" ") {
			t.Errorf("%#x is %v, but gdb says %s", addr, ours, replies[i])
		}
	}
}

func TestAgreement(t *testing.T) {
	subjects := corpus.Files()
	if *extraFile != "" {
		subjects = append(subjects, corpus.File{Name: "file", Path: func(testing.TB) string { return *extraFile }})
	}
	for _, subject := range subjects {
		t.Run(subject.Name, func(t *testing.T) {
			if subject.Slow && *addressCount < 100_000 {
				t.Skip(`it takes long to build; "make agreement" includes it`)
			}
			s := open(t, subject.Path(t), symbols.Options{})
			c := s.compareWithLLVM(t, s.seededAddresses(*addressCount))
			t.Logf("%d of the %d addresses that llvm-symbolizer resolves agree: %.3f%%; %d more are named, and checked against gdb",
				c.agreed(), c.resolved, 100*float64(c.agreed())/float64(c.resolved), len(c.extra))
			for _, class := range slices.Sorted(maps.Keys(c.classes)) {
				t.Logf("%7d %s", len(c.classes[class]), class)
			}
			if c.resolved < *addressCount/2 || c.resolved-c.agreed() > max(1, c.resolved/10_000) {
				t.Error("the agreement is below 99.99%")
			}
			if len(c.extra) > 0 {
				s.checkWithGDB(t, c.extra)
			}
			s.wantNoWarning(t)
		})
	}
}
