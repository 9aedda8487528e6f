package wasm_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/wasm"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func FuzzRead(f *testing.F) {
	f.Add([]byte(testprog.ReadFile(f, testprog.Wasm(f, "-g"))))
	f.Fuzz(func(_ *testing.T, data []byte) {
		if m, err := wasm.Read(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))); err == nil {
			for function := range uint32(4) {
				m.FunctionName(function)
				m.Position(function, 8)
			}
		}
	})
}

func TestDigestTellsModulesThatDifferOnlyInTheirLines(t *testing.T) {
	digestOf := func(data string) [32]byte {
		m, err := wasm.Read(io.NewSectionReader(strings.NewReader(data), 0, int64(len(data))))
		if err != nil {
			t.Fatal(err)
		}
		return m.Digest
	}
	module := testprog.ReadFile(t, testprog.Wasm(t, "-g"))
	if digestOf(module) == digestOf(strings.ReplaceAll(module, "kernel.c", "others.c")) {
		t.Error("they are taken for one")
	}
}
