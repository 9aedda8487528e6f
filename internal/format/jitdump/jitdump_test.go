package jitdump_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/jitdump"
)

// appendLoad appends a record of new code, of that size in all.
func appendLoad(file []byte, name string, size int) []byte {
	const sizeAt, nameAt = 4, 56
	start := len(file)
	file = append(file, make([]byte, size)...)
	binary.LittleEndian.PutUint32(file[start+sizeAt:], uint32(size))
	copy(file[start+nameAt:], name)
	return file
}

func TestLongNamesAndRecords(t *testing.T) {
	const headerSize = 40
	name := strings.Repeat("x", 5<<10)
	file := make([]byte, headerSize, 65<<20)
	copy(file, "DTiJ\x01\x00\x00\x00\x28")
	for size, want := range map[int][]string{
		64 << 20:   {"before", name[:4<<10], "after"},
		64<<20 + 1: {"before"},
	} {
		reader := jitdump.NewReader(bytes.NewReader(appendLoad(appendLoad(appendLoad(file, "before", 64), name, size), "after", 64)))
		var names []string
		event, err := reader.Next()
		for ; err == nil; event, err = reader.Next() {
			names = append(names, event.Code.Name)
		}
		if !slices.Equal(names, want) || errors.Is(err, io.EOF) != slices.Contains(want, "after") {
			t.Errorf("a record of %d bytes gives %.10q and %v", size, names, err)
		}
	}
}
