package elf_test

import (
	"bytes"
	stdelf "debug/elf"
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

func TestOverlappingSectionsAreNotReadAgainAndAgain(t *testing.T) {
	const size, emptyNote = 1200, 12
	all := func(kind stdelf.SectionType) *elf.File {
		return &elf.File{Data: make([]byte, size), Sections: slices.Repeat([]elf.Section{{Type: kind, Size: size}}, 100)}
	}
	if notes := len(slices.Collect(all(stdelf.SHT_NOTE).Notes())); notes != 2*size/emptyNote {
		t.Errorf("there are %d notes", notes)
	}
	if sections := len(slices.Collect(all(stdelf.SHT_RELA).RelocationSections())); sections != 1 {
		t.Errorf("there are %d sections of relocations", sections)
	}
}

func TestEndlessNameIsCut(t *testing.T) {
	if name := wire.CStringAt(bytes.Repeat([]byte{'a'}, 1<<20), 1); len(name) != 128<<10 {
		t.Errorf("it has %d bytes", len(name))
	}
}
