package wasm

import (
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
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

func TestCutLineTableGivesNoWrongLine(t *testing.T) {
	data := testprog.ReadFile(t, testprog.Wasm(t, "-g"))
	lines := func(data string) map[[2]uint64]stack.Position {
		m, err := Read(io.NewSectionReader(strings.NewReader(data), 0, int64(len(data))))
		if err != nil {
			t.Fatal(err)
		}
		found := map[[2]uint64]stack.Position{}
		for body := range m.bodies {
			for offset := range uint64(512) {
				if at, ok := m.Position(m.imports+uint32(body), offset); ok {
					found[[2]uint64{uint64(body), offset}] = at
				}
			}
		}
		return found
	}
	const name = "\x0b.debug_line"
	whole, start := lines(data), strings.Index(data, name)+len(name)
	length := binary.LittleEndian.Uint32([]byte(data[start:]))
	for kept := range length - 8 { // the last bytes only end a sequence
		cut := lines(data[:start] + string(binary.LittleEndian.AppendUint32(nil, kept)) + data[start+4:])
		if len(cut) >= len(whole) {
			t.Fatalf("%d of %d bytes give %d of %d lines", kept, length, len(cut), len(whole))
		}
		for place, at := range cut {
			if at != whole[place] {
				t.Fatalf("%d of %d bytes give %v for %v, want %v", kept, length, at, place, whole[place])
			}
		}
	}
}
