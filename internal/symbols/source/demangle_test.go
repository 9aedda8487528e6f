package source_test

import (
	"debug/elf"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/truestack-dev/truestack/internal/symbols/source"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// functions returns the distinct functions of some files whose names match, as a symbol table gives
// them to the demangler: without a version or the suffix of a clone.
func functions(t *testing.T, pattern string, paths ...string) []string {
	t.Helper()
	wanted, names := regexp.MustCompile(pattern), map[string]bool{}
	for _, path := range paths {
		file, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		own, _ := file.Symbols()
		exported, _ := file.DynamicSymbols()
		for _, s := range append(own, exported...) {
			name, _, _ := strings.Cut(s.Name, "@")
			name = source.TrimSuffixes(name)
			if elf.ST_TYPE(s.Info) == elf.STT_FUNC && wanted.MatchString(name) {
				names[name] = true
			}
		}
		file.Close()
	}
	if len(names) < 5000 {
		t.Fatalf("%v have only %d such functions", paths, len(names))
	}
	return slices.Sorted(maps.Keys(names))
}

func ask(t *testing.T, symbols []string, peer string, args ...string) []string {
	t.Helper()
	cmd := exec.Command(peer, args...)
	cmd.Stdin = strings.NewReader(strings.Join(symbols, "\n") + "\n")
	return strings.Split(testprog.Output(t, cmd), "\n")[:len(symbols)]
}

func find(t *testing.T, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		testprog.Missing(t, "there is no "+pattern)
	}
	return paths[0]
}

type differences struct {
	*testing.T
	count int
}

func (d *differences) add(symbol, got, want string) {
	d.count++
	if d.count <= 5 {
		d.Logf("%s\n got %s\nwant %s", symbol, got, want)
	}
}

func TestRustNamesAreThoseOfItsBacktraces(t *testing.T) {
	t.Setenv("RUSTC_BOOTSTRAP", "1") // for the standard library's demangler, and for either scheme
	rustc := func(file string, flags ...string) string {
		return testprog.Compile(t, "rustc", append(flags, "--edition=2021", "-Awarnings", "-Zunstable-options", testprog.Testdata("names", file))...)
	}
	compiler := find(t, strings.TrimSpace(testprog.Run(t, "", "rustc", "--print=sysroot"))+"/lib/librustc_driver-*.so")
	symbols := functions(t, `^_R\w+$|^_ZN.*17h[0-9a-f]{16}E$`, compiler,
		rustc("shapes.rs", "-Csymbol-mangling-version=legacy"), rustc("shapes.rs", "-Csymbol-mangling-version=v0"))
	d := differences{T: t}
	for i, want := range ask(t, symbols, rustc("demangle.rs")) {
		if got := source.QualifiedName(symbols[i]); got != want || source.Signature(symbols[i]) != want {
			d.add(symbols[i], got, want)
		}
	}
	t.Logf("%d of %d names differ", d.count, len(symbols))
	if d.count > 0 {
		t.Fail()
	}
}

func words(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// abridges reports whether a name has only words of another, in their order.
func abridges(short, long string) bool {
	rest := words(long)
	for _, word := range words(short) {
		at := slices.Index(rest, word)
		if at < 0 {
			return false
		}
		rest = rest[at+1:]
	}
	return true
}

// A name leaves out ABI tags and the parameters and result of an enclosing function, and LLVM spaces
// "operator<< <T>" otherwise. Any other name must be LLVM's to the letter.
var spelledOtherwise = regexp.MustCompile(`\[abi:|\)( const)?( &+)?::|operator<|\(\* \(`)

func TestCxxNamesAreThoseOfLLVM(t *testing.T) {
	peer := testprog.Need(t, "llvm-cxxfilt-19")
	symbols := functions(t, `^_Z\w+$`, find(t, "/usr/lib/*/libLLVM.so.19*"), find(t, "/usr/lib/*/debug/libstdc++.so.6"))
	short, full := ask(t, symbols, peer, "--no-params"), ask(t, symbols, peer)
	names, signatures := differences{T: t}, differences{T: t}
	for i, symbol := range symbols {
		if full[i] == symbol { // LLVM does not know GCC's transaction clones
			continue
		}
		if got := source.QualifiedName(symbol); got != short[i] && (!spelledOtherwise.MatchString(short[i]) || !abridges(got, short[i])) {
			names.add(symbol, got, short[i])
		}
		if got := source.Signature(symbol); !slices.Equal(words(got), words(full[i])) {
			signatures.add(symbol, got, full[i])
		}
	}
	t.Logf("of %d functions, %d names and %d signatures differ", len(symbols), names.count, signatures.count)
	// In 0.7% of signatures the two resolve a reference to an earlier type differently, mostly
	// around a lambda. Each is wrong in some of those.
	if names.count > 0 || signatures.count > len(symbols)/100 {
		t.Fail()
	}
}

func TestSuffixes(t *testing.T) {
	for symbol, want := range map[string]string{
		"_Z3jobv.__await_suspend_wrapper__await":              "job.__await_suspend_wrapper__await",
		"_Z3jobv.resume":                                      "job",
		"_Z3jobPZ3jobvE13_Z3jobv.Frame.actor.cold":            "job.actor",
		"_ZN1a3sumEv._omp_fn.0":                               "a::sum._omp_fn.0",
		"_ZN1a3sumEv.isra.0.cold@plt":                         "a::sum@plt",
		"_ZN1a3sumEv.12":                                      "a::sum",
		"_RNvCs3f2YdIHZdkB_3log5write.llvm.8815A4.warm":       "log::write",
		"_ZN4a..b6_parse17h0000000000000000E.llvm.1234567890": "a::b::_parse",
	} {
		if got := source.QualifiedName(symbol); got != want {
			t.Errorf("%s gives %s, want %s", symbol, got, want)
		}
	}
}
