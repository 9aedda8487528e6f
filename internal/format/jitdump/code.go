package jitdump

import (
	"cmp"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// Code is one function as it was loaded.
type Code struct {
	Name       string
	Addr, Size uint64

	file                 io.ReaderAt
	bytes, lines, unwind section
	fromV8               bool
}

func (c *Code) read(s section) []byte {
	if s.size == 0 {
		return nil
	}
	data := make([]byte, s.size)
	if n, _ := c.file.ReadAt(data, s.offset); n < len(data) {
		return nil
	}
	return data
}

// Bytes returns the instructions, or nil if the writer left them out.
func (c *Code) Bytes() []byte { return c.read(c.bytes) }

// EHFrame returns the code's unwind table in the form of .eh_frame and the address that the table
// takes itself to be at, or nil.
func (c *Code) EHFrame() (data []byte, addr uint64) {
	r := wire.NewReader(c.read(c.unwind))
	size, headerSize := r.U64(), r.U64()
	r.Skip(8) // how much of it is mapped
	const recordStart = 8
	data = r.Bytes(size)
	if r.Failed() || headerSize > size || size-headerSize < recordStart {
		return nil, 0
	}
	addr = c.Addr + (c.Size+7)&^7
	// The specification puts the search header first; V8, CPython and perf itself put it last.
	// The table starts with a CIE, whose second word is zero.
	if binary.LittleEndian.Uint32(data[4:]) == 0 {
		return data[:size-headerSize], addr
	}
	return data[headerSize:], addr + headerSize
}

// A Line says where the instructions from an offset on came from.
type Line struct {
	Offset uint64
	File   string
	Line   int
}

// Lines returns the line table, in order of offset. It is nil if there is none or it is damaged:
// Node 20 writes stray memory for some file names, and nothing after one can be placed.
func (c *Code) Lines() []Line {
	const entryFields = 16
	r := wire.NewReader(c.read(c.lines))
	r.Skip(8) // the code's address
	count := r.U64()
	if count > uint64(r.Len()/(entryFields+1)) {
		return nil
	}
	lines := make([]Line, count)
	file := ""
	for i := range lines {
		addr, line := r.U64(), int32(r.U32())
		r.Skip(4) // a discriminator, or a column
		const sameFile = "\xff"
		if name := r.CString(); string(name) != sameFile && string(name) != file {
			file = string(name)
		}
		lines[i] = Line{addr - c.Addr, file, max(int(line), 0)}
		if r.Failed() || lines[i].Offset > c.Size+injectOffset {
			return nil
		}
	}
	slices.SortStableFunc(lines, func(a, b Line) int { return cmp.Compare(a.Offset, b.Offset) })
	if len(lines) > 0 && lines[0].Offset >= injectOffset && c.shiftsLines(lines) {
		for i := range lines {
			lines[i].Offset -= injectOffset
		}
	}
	for i := range lines {
		if name := lines[i].File; !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			lines[i].File = ""
		}
	}
	return lines
}

// V8 and LLVM add this to the addresses of lines, to suit the files that "perf inject" makes.
const injectOffset = 64

// shiftsLines tells such a table, which has nothing before injectOffset, from a true one that has
// nothing there either.
func (c *Code) shiftsLines(lines []Line) bool {
	return c.fromV8 || lines[0].Offset == injectOffset || lines[len(lines)-1].Offset > c.Size
}
