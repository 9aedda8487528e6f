package wasm_test

import (
	"bytes"
	"encoding/binary"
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

// padded is a file that ends in any number of zeros.
type padded []byte

func (p padded) ReadAt(data []byte, at int64) (int, error) {
	clear(data)
	copy(data, p[min(at, int64(len(p))):])
	return len(data), nil
}

func TestSectionPastTheLimitIsLeftOut(t *testing.T) {
	const names = "\x04name\x01\x04\x01\x00\x01f" // function 0 is f
	for size, want := range map[uint64]string{1 << 10: "f", 257 << 20: ""} {
		head := binary.AppendUvarint([]byte("\x00asm\x01\x00\x00\x00\x00"), size)
		m, err := wasm.Read(io.NewSectionReader(padded(append(head, names...)), 0, int64(len(head))+int64(size)))
		if err != nil || m.FunctionName(0) != want {
			t.Errorf("a section of %d bytes gives %v, %v", size, m, err)
		}
	}
}
