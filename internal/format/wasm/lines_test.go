package wasm

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestLinesAreThoseOfLLVM(t *testing.T) {
	for _, flag := range []string{"-gdwarf-4", "-gdwarf-5", "-gline-tables-only"} {
		path := testprog.Wasm(t, flag)
		data := testprog.ReadFile(t, path)
		m, err := Read(io.NewSectionReader(strings.NewReader(data), 0, int64(len(data))))
		if err != nil || len(m.bodies) < 2 {
			t.Fatalf("%s gives %+v and %v", flag, m, err)
		}
		var addresses, got []string
		ends := slices.Concat(m.bodies[1:], []uint64{uint64(len(data))})
		for body, start := range m.bodies {
			for offset := range ends[body] - start {
				addresses = append(addresses, fmt.Sprintf("%#x", start+offset))
				place := "??:0:0"
				if at, ok := m.Position(m.imports+uint32(body), offset); ok {
					place = fmt.Sprintf("%s:%d:%d", filepath.Base(at.File), at.Line, at.Column)
				}
				got = append(got, place)
			}
		}
		want := strings.Fields(testprog.Run(t, "", "llvm-symbolizer-19", append([]string{"--functions=none", "--no-inlines", "--basenames", "-e", path}, addresses...)...))
		if strings.Join(got, " ") != strings.Join(want, " ") || strings.Count(strings.Join(want, " "), "kernel.c") < 20 {
			t.Errorf("%s gives\n%v, want\n%v", flag, got, want)
		}
	}
}
