package elf_test

import (
	stdelf "debug/elf"
	"os"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func FuzzFile(f *testing.F) {
	for _, flag := range []string{"-m32", "-gz"} {
		image, err := os.ReadFile(testprog.Compile(f, "gcc", flag, "-g", "-nostdlib", "-fPIC", "-shared", "-Wl,-n,--build-id", testprog.Testdata("symbolize", "leaf.c")))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(image)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = elf.ParseLoaded("loaded", data)
		file, err := elf.Parse("file", data)
		if err != nil {
			return
		}
		file.BuildID()
		file.Extent()
		file.LookupSymbol("leaf")
		file.BytesAt(file.Entry)
		for _, s := range file.Segments {
			file.SegmentData(&s)
			file.CodeAddress(s.Offset, s.FileSize)
		}
		for i := range file.Sections {
			contents, _ := file.Contents(&file.Sections[i], &elf.Inflater{})
			if got := uint64(len(contents.Upto(1 << 20))); got > contents.Size() || got < min(contents.Size(), 1<<20) && contents.Err() == nil {
				t.Errorf("section %d gave %d of %d bytes, and no error", i, got, contents.Size())
			}
			contents.Close()
		}
		for _, kind := range []stdelf.SectionType{stdelf.SHT_SYMTAB, stdelf.SHT_DYNSYM} {
			table := file.SymbolTable(kind)
			for s := range table.Defined() {
				table.Name(s)
			}
		}
	})
}
