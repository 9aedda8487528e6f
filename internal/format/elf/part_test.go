package elf_test

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/format/elf"
)

func TestWholeOf(t *testing.T) {
	for name, want := range map[string]string{
		"f.cold": "f", "f.cold.12": "f", "f.isra.0.cold": "f.isra.0", "f.__part.2": "f", "f.part.0": "", "main.coldStart": "", "cold": "",
	} {
		if whole, isPart := elf.WholeOf([]byte(name)); string(whole) != want || isPart != (want != "") {
			t.Errorf("%s is a part of %q: %v", name, whole, isPart)
		}
	}
}
