package symbols_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

func fixture(name string) string { return testprog.Testdata("symbolize", name) }

// build runs shell commands in a new folder, with the fixtures in $S, and returns the path of "prog".
func build(t testing.TB, commands ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, command := range commands {
		testprog.Need(t, strings.Fields(command)[0])
		testprog.Run(t, dir, "sh", "-c", `S=$0; `+strings.ReplaceAll(command, "$S", `"$S"`), fixture(""))
	}
	return filepath.Join(dir, "prog")
}

const chainSources = " -O2 $S/chain.c $S/leaf.c -o prog"

// markedLine returns the line of a fixture that has the comment "in FUNCTION".
func markedLine(t testing.TB, file, function string) int {
	t.Helper()
	before, _, found := strings.Cut(string(readFile(t, fixture(file))), "/* in "+function+" */")
	if !found {
		t.Fatalf("%s marks no line of %s", file, function)
	}
	return strings.Count(before, "\n") + 1
}

// wantChain checks the frames of the call that chain.c makes through two inlined functions.
func (s *subject) wantChain(t *testing.T) {
	t.Helper()
	found := s.chains()["outer;middle;inner"]
	if found == nil {
		s.want(t, "outer;middle;inner")
		return
	}
	for i, file := range []string{"chain.h", "chain.c", "chain.c"} {
		if f := found[i]; filepath.Clean(f.File) != fixture(file) || f.Line != markedLine(t, file, f.Function) || f.Column == 0 {
			t.Errorf("frame %d is %+v", i, f)
		}
	}
}

func TestKindsOfDebugData(t *testing.T) {
	const bare32 = " -m32 -nostdlib -static -Wl,-emain"
	kinds := map[string][]string{
		"zlib":             {"gcc -g -gz=zlib" + chainSources},
		"zdebug":           {"gcc -g" + chainSources, "objcopy --compress-debug-sections=zlib-gnu prog"},
		"zstd":             {"gcc -g" + chainSources, "objcopy --compress-debug-sections=zstd prog"},
		"no aranges":       {"gcc -g" + chainSources, "objcopy -R .debug_aranges prog"},
		"some aranges":     {"gcc -g -c $S/leaf.c", "clang-19 -g -O2 $S/chain.c leaf.o -o prog"},
		"line tables only": {"clang-19 -gline-tables-only" + chainSources},
		"dwz in one file":  {"gcc -g" + chainSources, "dwz prog"},
		"dwz":              {"gcc -g" + chainSources, "cp prog twin", "dwz -m common prog twin"},
		"dwz for DWARF 5":  {"gcc -g" + chainSources, "cp prog twin", "dwz -5 -m common prog twin"},
		"arm64":            {"clang-19 -g --target=aarch64-linux-gnu -fuse-ld=lld-19 -nostdlib -static -Wl,-emain" + chainSources},
		"thumb at 0":       {"clang-19 -g --target=thumbv7m-none-eabi -fuse-ld=lld-19 -nostdlib -Wl,-emain,-Ttext=0 -fno-unwind-tables" + chainSources},
	}
	for _, cc := range []string{"gcc", "clang-19"} {
		for version := 2; version <= 5; version++ {
			flags := fmt.Sprintf("%s -gdwarf-%d", cc, version)
			kinds[flags] = []string{flags + " -ffunction-sections" + chainSources}
			if version < 4 {
				continue
			}
			kinds[flags+" 64-bit"] = []string{flags + " -gdwarf64" + chainSources}
			kinds[flags+" i386"] = []string{flags + bare32 + chainSources}
			split := []string{flags + " -gsplit-dwarf -ffunction-sections -O2 -c $S/leaf.c $S/chain.c", cc + " leaf.o chain.o -o prog"}
			kinds[flags+" dwo"] = split
			if cc == "clang-19" || version == 4 { // no packer reads gcc's DWARF 5
				kinds[flags+" dwp"] = append(split[:2:2], "llvm-dwp-19 leaf.dwo chain.dwo -o prog.dwp", "rm leaf.dwo chain.dwo")
			}
		}
	}
	for name, commands := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t, build(t, commands...), symbols.Options{})
			s.wantChain(t)
			s.wantNoWarning(t)
		})
	}
}

func TestLinkTimeInlining(t *testing.T) {
	for _, cc := range []string{"gcc -flto", "clang-19 -flto -fuse-ld=lld-19", "clang-19 -flto=thin -fuse-ld=lld-19"} {
		s := open(t, build(t, cc+" -g -O2 $S/lto.c $S/leaf.c -o prog"), symbols.Options{})
		if found := s.chains()["main;across"]; found == nil || filepath.Base(found[0].File) != "leaf.c" || filepath.Base(found[1].File) != "lto.c" {
			t.Errorf("%s: got %+v", cc, s.chains())
		}
	}
}

func TestDiscardedCodeLendsNothing(t *testing.T) {
	for _, cc := range []string{"gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -g -fuse-ld=gold", "clang-19 -g", "clang-19 -g -fuse-ld=lld-19"} {
		s := open(t, build(t, cc+" -O1 -fPIE -pie -ffunction-sections -Wl,--gc-sections $S/discarded.c -o prog"), symbols.Options{})
		s.want(t, "main", "_start")
		for addr := range uint64(30000) {
			for _, f := range s.Symbols(addr, 0) {
				if strings.HasPrefix(f.Function, "wrong_") || (f.Line != 0) != (f.Function == "main") {
					t.Fatalf("%s: %#x is %+v", cc, addr, f)
				}
			}
		}
	}
}

func TestFoldedFunctionsKeepNameAndLineTogether(t *testing.T) {
	for _, cc := range []string{"clang-19 -fuse-ld=lld-19", "clang-19 -fuse-ld=gold", "gcc -fno-ipa-icf -fuse-ld=gold"} {
		s := open(t, build(t, cc+" -g -O2 -ffunction-sections -Wl,--icf=all $S/folded.c -o prog"), symbols.Options{})
		zebra, _ := s.file.LookupSymbol("zebra")
		if ant, _ := s.file.LookupSymbol("ant"); ant.Value != zebra.Value {
			t.Fatalf("%s did not fold the functions", cc)
		}
		if found := s.Symbols(zebra.Value, 0); len(found) != 1 || found[0].Line != markedLine(t, "folded.c", found[0].Function) {
			t.Errorf("%s: got %+v", cc, found)
		}
	}
}

func TestCPlusPlusNames(t *testing.T) {
	for _, cc := range []string{"g++", "clang++-19"} {
		s := open(t, build(t, cc+" -g -O2 $S/names.cc -o prog"), symbols.Options{})
		s.want(t, "shop::Cart::add;shop::Till<int>::ring;shop::(anonymous namespace)::hidden")
		const linkage = "_ZNK4shop4Cart3addEi"
		for _, name := range []string{linkage, linkage + ".cold"} {
			symbol, ok := s.file.LookupSymbol(name)
			if !ok && cc == "clang++-19" && name != linkage {
				continue // it makes no cold parts
			}
			if found := s.Symbols(symbol.Value, 0); len(found) == 0 || found[len(found)-1].Function != "shop::Cart::add" || found[len(found)-1].Linkage != linkage {
				t.Errorf("%s: %s is %+v", cc, name, found)
			}
		}
	}
}

func TestRustNames(t *testing.T) {
	for flags, method := range map[string]string{"": "words::text::Tally<T>::scramble", "-Csymbol-mangling-version=v0": "<words::text::Tally<u32>>::scramble"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			s := open(t, build(t, "rustc -g -Cprefer-dynamic "+flags+" $S/words.rs -o prog"), symbols.Options{})
			s.want(t, "words::text::digest;"+method)
		})
	}
}

func TestStubs(t *testing.T) {
	for _, cc := range []string{"g++", "g++ -fcf-protection -Wl,-z,ibtplt", "g++ -Wl,-z,now", "clang++-19 -fuse-ld=lld-19"} {
		path := build(t, cc+" -O2 $S/names.cc -o prog")
		s, stubs := open(t, path, symbols.Options{}), 0
		for line := range strings.Lines(testprog.Run(t, "", "objdump", "-d", path)) {
			var addr uint64
			var label string
			if n, _ := fmt.Sscanf(line, "%x <%s", &addr, &label); n == 2 && strings.HasSuffix(label, "@plt>:") {
				stubs++
				if chain(s.Symbols(addr+1, 0))+">:" != label {
					t.Errorf("%s: <%s is %+v", cc, label, s.Symbols(addr+1, 0))
				}
			}
		}
		if stubs < 2 {
			t.Errorf("%s: objdump shows %d stubs", cc, stubs)
		}
	}
}

func TestStrippedFunctionBorrowsNoName(t *testing.T) {
	path := build(t, "gcc -fno-toplevel-reorder"+chainSources, "objcopy -N outer -N leaf prog stripped")
	whole, stripped := open(t, path, symbols.Options{}), open(t, filepath.Join(filepath.Dir(path), "stripped"), symbols.Options{})
	// The first follows a function of no declared size, and the second one that has a size.
	for _, name := range []string{"outer", "leaf"} {
		symbol, _ := whole.file.LookupSymbol(name)
		if found := stripped.Symbols(symbol.Value+1, 0); found != nil {
			t.Errorf("%s is named %+v", name, found)
		}
	}
	stripped.want(t, "main", "frame_dummy")
}

func TestGoFramesAreThoseOfTheRuntime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "prog")
	testprog.Run(t, testprog.Root(), "go", "build", "-ldflags=-s -w", "-o", path, fixture("callers/main.go"))
	s, want := open(t, path, symbols.Options{}), map[uint64]string{}
	var trace []string
	var tracePCs []uint64
	for line := range strings.Lines(testprog.Run(t, "", path)) {
		var addr uint64
		fields := strings.SplitN(line, " ", 3)
		if _, err := fmt.Sscan(fields[1], &addr); err != nil {
			t.Fatal(err)
		}
		if fields[0] == "code" {
			want[addr] += fields[2]
		} else {
			trace, tracePCs = append(trace, fields[2]), append(tracePCs, addr)
		}
	}
	format := func(found []stack.Symbol, keep func(i int) bool) (text string) {
		for i, f := range found {
			if keep(i) && f.Line > 0 {
				text += fmt.Sprintf("%s at %s:%d\n", f.Function, f.File, f.Line)
			}
		}
		return text
	}
	if len(want) < 5000 {
		t.Fatalf("the program printed only %d addresses", len(want))
	}
	for addr, frames := range want {
		// CallersFrames keeps a wrapper only where the pc itself is in it.
		found := s.Symbols(addr, 0)
		if got := format(found, func(i int) bool { return i == 0 || !found[i].Wrapper }); got != frames {
			t.Fatalf("%#x is\n%sbut the runtime says\n%s", addr, got, frames)
		}
	}
	// The first pc of a real trace lies in calls that were inlined into a wrapper.
	if found := s.Symbols(tracePCs[0], 0); !found[len(found)-1].Wrapper {
		t.Fatalf("the fixture made no wrapper: %+v", found)
	}
	out := testprog.Run(t, "", testprog.Truestack(t), "symbolize", "-e", path, fmt.Sprintf("%x", tracePCs[0]))
	if got := strings.NewReplacer(fmt.Sprintf("%#x ", tracePCs[0]), "", " (inlined)", "").Replace(out); got != trace[0]+trace[1] {
		t.Errorf("got\n%sbut the runtime's trace is\n%s", got, strings.Join(trace, ""))
	}
}

func TestFindingDebugFiles(t *testing.T) {
	const strip = "objcopy --strip-all --add-gnu-debuglink=prog.debug prog"
	withID := build(t, "gcc -g -Wl,--build-id=0xabcdef0123"+chainSources, "objcopy --only-keep-debug prog prog.debug", strip)
	withoutID := build(t, "gcc -g -Wl,--build-id=none"+chainSources, "objcopy --only-keep-debug prog prog.debug", strip)
	other := build(t, "gcc -g -fno-inline"+chainSources)
	const byID = "/.build-id/ab/cdef0123.debug"
	for _, c := range []struct {
		name, program, debug, at, warning string
		link                              bool
	}{
		{name: "beside it", program: withoutID, at: "/root/bin/prog.debug"},
		{name: "in .debug", program: withoutID, at: "/root/bin/.debug/prog.debug"},
		{name: "by path in its root", program: withoutID, at: "/root/usr/lib/debug/bin/prog.debug"},
		{name: "by build ID in its root", program: withID, at: "/root/usr/lib/debug" + byID},
		{name: "behind an absolute link in its root", program: withID, at: "/root/usr/lib/debug" + byID, link: true},
		{name: "by build ID in a debug folder", program: withID, at: "/debug" + byID},
		{name: "by name in a debug folder", program: withoutID, at: "/debug/prog.debug"},
		{name: "another checksum", program: withoutID, debug: other, at: "/root/bin/prog.debug", warning: "checksum"},
		{name: "another build ID", program: withID, debug: other, at: "/debug" + byID, warning: "build ID"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			writeFile(t, dir+c.at, readFile(t, cmp.Or(c.debug, c.program+".debug")))
			if c.link {
				if err := errors.Join(os.Rename(dir+c.at, dir+"/root/moved"), os.Symlink("/moved", dir+c.at)); err != nil {
					t.Fatal(err)
				}
			}
			path := writeFile(t, dir+"/root/bin/prog", readFile(t, c.program))
			s := open(t, path, symbols.Options{Root: dir + "/root", DebugDirs: []string{dir + "/debug"}})
			if c.warning == "" {
				s.wantChain(t)
				s.wantNoWarning(t)
			} else if chains := s.chains(); len(chains) > 0 || len(s.warnings) != 1 || !strings.Contains(s.warnings[0], c.warning) {
				t.Errorf("got names %v and warnings %q", chains, s.warnings)
			}
		})
	}
}

func TestSplitUnitOfAnotherBuildIsRefused(t *testing.T) {
	s := open(t, build(t, "clang-19 -g -gsplit-dwarf -O2 -c $S/chain.c", "clang-19 chain.o $S/leaf.c -o prog",
		"clang-19 -g -gsplit-dwarf -O2 -Dmiddle=wrong_middle -c $S/chain.c"), symbols.Options{})
	if chains := fmt.Sprint(s.chains()); strings.Contains(chains, "wrong_") || len(s.warnings) != 1 {
		t.Errorf("got %s and warnings %q", chains, s.warnings)
	}
	s.want(t, "outer")
}
