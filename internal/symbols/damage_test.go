package symbols_test

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestDamagedDebugDataFallsBackToSymbols(t *testing.T) {
	for _, flags := range []string{"-g", "-g -gz"} {
		intact := open(t, build(t, "gcc "+flags+chainSources), symbols.Options{})
		for _, name := range []string{".debug_info", ".debug_abbrev", ".debug_line", ".debug_aranges", ".debug_str"} {
			data, section := slices.Clone(intact.file.Data), intact.file.Section(name)
			copy(data[section.Offset:], bytes.Repeat([]byte{0xfe}, int(section.Size)))
			s := open(t, writeFile(t, t.TempDir()+"/prog", data), symbols.Options{})
			s.want(t, "main", "leaf")
			if len(s.warnings) == 0 {
				t.Errorf("%s: no warning for a damaged %s", flags, name)
			}
		}
	}
}

func TestFileThatShrinks(t *testing.T) {
	s := open(t, build(t, "gcc -g"+chainSources), symbols.Options{})
	main, _ := s.file.LookupSymbol("main")
	if err := os.Truncate(s.file.Path, 0); err != nil {
		t.Fatal(err)
	}
	if found := s.Symbols(main.Value, 0); found != nil || len(s.warnings) != 1 || !strings.Contains(s.warnings[0], "shrank") {
		t.Errorf("got %v and warnings %q", found, s.warnings)
	}
}

// askEverything puts every kind of question to an image. A panic or a hang fails the test.
func askEverything(data []byte) {
	file, err := elf.Parse("/nonexistent/prog", data)
	if err != nil {
		return
	}
	table := symbols.New(file, symbols.Options{})
	defer table.Close()
	for _, s := range file.Sections[:min(len(file.Sections), 64)] {
		for addr := s.Addr; s.Addr != 0 && addr-s.Addr < min(s.Size, 512); addr += 7 {
			table.Symbols(addr, 0)
			table.Locals(addr)
			table.Global(addr)
		}
	}
}

func seedImages(t testing.TB) (images [][]byte) {
	for _, command := range []string{
		"gcc -gdwarf-5" + chainSources, "gcc -gdwarf-3 -gz" + chainSources, "clang-19 -g -gdwarf64 -ffunction-sections" + chainSources,
		"gcc -g -O2 -flto $S/lto.c $S/leaf.c -o prog", "g++ -g1 -O2 $S/names.cc -o prog",
	} {
		images = append(images, readFile(t, build(t, command)))
	}
	return append(images, readFile(t, testprog.Case(t, "minidebuginfo")))
}

func TestRandomDamage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, image := range seedImages(t) {
		file, err := elf.Parse("seed", image)
		if err != nil {
			t.Fatal(err)
		}
		for range *damageRounds {
			data, s := slices.Clone(image), file.Sections[random.IntN(len(file.Sections))]
			if s.Size == 0 || file.RawData(&s) == nil {
				s.Offset, s.Size = uint64(len(data)-64*len(file.Sections)), uint64(64*len(file.Sections)) // the headers
			}
			for range 1 + random.IntN(8) {
				data[s.Offset+random.Uint64N(s.Size)] = []byte{0, 1, 0x7f, 0x80, 0xff, byte(random.Uint32())}[random.IntN(6)]
			}
			askEverything(data)
		}
	}
}

var damageRounds = flag.Int("damage", 1000, "how many damaged copies of each file to try")

func FuzzTable(f *testing.F) {
	for _, image := range seedImages(f) {
		f.Add(image)
	}
	f.Fuzz(func(_ *testing.T, data []byte) { askEverything(data) })
}
