package wasm_test

import (
	"bytes"
	"io"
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
