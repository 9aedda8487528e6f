package elf_test

import (
	stdelf "debug/elf"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestExportsAreThoseThatGoReads(t *testing.T) {
	paths := []string{strings.TrimSpace(testprog.Run(t, "", "gcc", "-print-file-name=libc.so.6"))} // it has several versions of a name
	for _, flag := range []string{"-m32", "-Wl,--hash-style=sysv"} {
		paths = append(paths, testprog.Compile(t, "gcc", flag, "-nostdlib", "-fPIC", "-shared", testprog.Testdata("symbolize", "leaf.c")))
	}
	for _, path := range paths {
		peer, err := stdelf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer peer.Close()
		symbols, _ := peer.DynamicSymbols()
		want := map[string][]uint64{}
		for _, s := range symbols {
			if s.Section != stdelf.SHN_UNDEF {
				want[s.Name] = append(want[s.Name], s.Value)
			}
		}
		file, err := elf.Open(path)
		if err != nil || len(want) == 0 {
			t.Fatalf("%s has %d exports: %v", path, len(want), err)
		}
		defer file.Close()
		for _, s := range symbols {
			for _, name := range []string{s.Name, s.Name + "2", s.Name[1:]} {
				var got []uint64
				for found := range file.Exported(name) {
					got = append(got, found.Value)
				}
				if !slices.Equal(got, want[name]) {
					t.Errorf("%s in %s is at %x, want %x", name, path, got, want[name])
				}
			}
		}
	}
}
