package symbols_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

func TestMain(m *testing.M) { testprog.Main(m) }

// A subject is a file under test, with the warnings that its table has given.
type subject struct {
	*symbols.Table
	file     *elf.File
	warnings []string
}

func open(t testing.TB, path string, opts symbols.Options) *subject {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	s := &subject{file: file}
	opts.Warn = func(err error) { s.warnings = append(s.warnings, err.Error()) }
	s.Table = symbols.New(file, opts)
	t.Cleanup(func() {
		s.Close()
		_ = file.Close()
	})
	return s
}

// chain returns the names at an address, outermost first, as in a folded stack.
func chain(found []stack.Symbol) string {
	var names []string
	for _, s := range slices.Backward(found) {
		names = append(names, s.Function)
	}
	return strings.Join(names, ";")
}

// chains returns the frames of the first address that has each chain, in all of a file's code.
func (s *subject) chains() map[string][]stack.Symbol {
	all := map[string][]stack.Symbol{}
	text := s.file.Section(".text")
	for addr := text.Addr; addr < text.Addr+text.Size; addr++ {
		if found := s.Symbols(addr, 0); found != nil && all[chain(found)] == nil {
			all[chain(found)] = found
		}
	}
	return all
}

func (s *subject) want(t *testing.T, chains ...string) {
	t.Helper()
	all := s.chains()
	for _, c := range chains {
		if all[c] == nil {
			t.Errorf("no address has the chain %s, only %q; warnings: %q", c, slices.Sorted(maps.Keys(all)), s.warnings)
		}
	}
}

func (s *subject) wantNoWarning(t *testing.T) {
	t.Helper()
	if len(s.warnings) > 0 {
		t.Errorf("unexpected warnings: %q", s.warnings)
	}
}

func TestCases(t *testing.T) {
	for name, chains := range map[string][]string{
		"dwz-altlink":   {"main", "outer;inline_outer;inline_inner", "spin;now"},
		"split-dwarf":   {"main", "outer;inline_outer;inline_inner", "spin;now"},
		"minidebuginfo": {"main", "outer", "exported", "spin"},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, testprog.Case(t, name), symbols.Options{})
			s.want(t, chains...)
			s.Release()
			s.want(t, chains...)
			s.wantNoWarning(t)
		})
	}
}

func TestAnswersOutliveTheDebugData(t *testing.T) {
	for _, command := range []string{"gcc -g -gz" + chainSources, "g++ -g -gz -O2 $S/names.cc -o prog"} {
		s := open(t, build(t, command), symbols.Options{})
		main, _ := s.file.LookupSymbol("main")
		chains, locals := s.chains(), s.Locals(main.Value)
		before := fmt.Sprint(chains, locals)
		s.Close()
		if err := s.file.Close(); err != nil {
			t.Fatal(err)
		}
		if after := fmt.Sprint(chains, locals); after != before || len(locals) == 0 {
			t.Errorf("%s became %s", before, after)
		}
	}
}

func TestLibcNamesAreThoseThatUsersKnow(t *testing.T) {
	s := open(t, strings.TrimSpace(testprog.Run(t, "", "gcc", "-print-file-name=libc.so.6")), symbols.Options{})
	if s.DebugFile() == nil {
		testprog.Missing(t, "libc6-dbg is not installed")
	}
	for _, name := range []string{"malloc", "free", "calloc", "__libc_start_main", "puts", "read", "write", "qsort", "fopen", "pthread_create", "clone", "exit"} {
		symbol, _ := s.file.LookupSymbol(name)
		found := s.Symbols(symbol.Value, 0)
		if len(found) == 0 || found[len(found)-1].Function != name || found[0].Line == 0 {
			t.Errorf("the entry of %s is named %+v", name, found)
		}
	}
	s.wantNoWarning(t)
}

func writeFile[T string | []byte](t testing.TB, path string, contents T) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(contents), 0o755)); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
