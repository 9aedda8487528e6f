package wasm

import (
	"io"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

func TestCodePastTheLastRowHasNoLines(t *testing.T) {
	data := testprog.ReadFile(t, testprog.Wasm(t, "-g"))
	read := func(maxRows int) *Module {
		m, err := Read(io.NewSectionReader(strings.NewReader(data), 0, int64(len(data))))
		if err != nil {
			t.Fatal(err)
		}
		m.readLines(maxRows)
		return m
	}
	whole := read(len(data))
	if len(whole.lines) < 10 {
		t.Fatalf("the module has only %d rows", len(whole.lines))
	}
	for maxRows := 1; maxRows < len(whole.lines); maxRows++ {
		cut, end := read(maxRows), whole.lines[maxRows-1].offset
		for body, start := range whole.bodies {
			function := whole.imports + uint32(body)
			for offset := range whole.lines[len(whole.lines)-1].offset - start {
				var want stack.Position
				if start+offset < end {
					want, _ = whole.Position(function, offset)
				}
				if got, _ := cut.Position(function, offset); got != want {
					t.Fatalf("with %d rows, offset %d of function %d is at %v, want %v", maxRows, offset, function, got, want)
				}
			}
		}
	}
}
