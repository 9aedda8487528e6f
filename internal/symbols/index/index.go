// Package index stores every answer for a file, so that a lookup maps one file and decodes nothing.
//
// The layout, little-endian, is:
//
//	header     magic and version, fingerprint, size before the checksums, offsets of the parts
//	groups     for every 4 rows: the first address (8 bytes) and the offset of the rows (4)
//	rows       where the answer changes: address, call, file, line, column and discriminator,
//	           as LEB128, the first four as differences within the group
//	calls      function, caller, entry, and the position in the caller
//	functions  the offset and length of each spelling, start line, flags
//	files      the offset and length of each name
//	strings    their bytes
//	checksums  CRC-32 of every 4 KiB before them
//
// A page is checked when it is first read, so that damage is always noticed and opening costs the
// same at any size.
package index

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"unsafe"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/symbols/source"
)

// magic ends in the version. Raise that whenever the layout or any answer changes.
const magic = "truestack idx\x00\x00\x03"

// A Fingerprint identifies the debug data that an index was built from.
type Fingerprint [32]byte

const (
	partGroups = iota
	partRows
	partCalls
	partFunctions
	partFiles
	partStrings
	partCount
)

const (
	headerSize   = uint64(len(magic) + len(Fingerprint{}) + 8*(partCount+1))
	pageSize     = 4096
	rowsPerGroup = 4
	groupSize    = 12
	callSize     = 32
	functionSize = 8 * (source.SpellingCount + 1)
	maxRowSize   = 6 * binary.MaxVarintLen64
)

// ErrUnusable reports an index that is damaged, of another version, or from other debug data.
var ErrUnusable = errors.New("the index is damaged or out of date")

// An Index reads its bytes in place. It is not safe for concurrent use.
type Index struct {
	data, checksums []byte
	parts           [partCount + 1]uint64 // where each starts; the last is the end
	checked         []bool
	sound           [partCount][]byte // the parts, once every page is checked
	damaged         bool
	functions       []source.Function
	lookups         int
	directory       directory
}

// Parse checks the header of an index.
func Parse(data []byte, want Fingerprint) (*Index, error) {
	r := wire.NewReader(data)
	if string(r.Bytes(uint64(len(magic)))) != magic || string(r.Bytes(uint64(len(want)))) != string(want[:]) {
		return nil, ErrUnusable
	}
	x := &Index{}
	size := headerSize
	for i := range x.parts {
		x.parts[i] = r.U64()
		if x.parts[i] < size || x.parts[i] > uint64(len(data)) {
			return nil, ErrUnusable
		}
		size = x.parts[i]
	}
	pages := (size + pageSize - 1) / pageSize
	x.data, x.checksums, x.checked = data[:size], data[size:], make([]bool, pages)
	if uint64(len(x.checksums)) != 4*pages || !x.check(0) {
		return nil, ErrUnusable
	}
	return x, nil
}

func (x *Index) check(page uint64) bool {
	data := x.data[page*pageSize : min((page+1)*pageSize, uint64(len(x.data)))]
	x.checked[page] = crc32.ChecksumIEEE(data) == binary.LittleEndian.Uint32(x.checksums[4*page:])
	return x.checked[page]
}

var zeros [max(callSize, functionSize)]byte

// checkAll spares later reads the question of which pages they touch.
func (x *Index) checkAll() {
	for page, checked := range x.checked {
		if !checked && !x.check(uint64(page)) {
			x.damaged = true
			return
		}
	}
	for part := range x.sound {
		x.sound[part] = x.data[x.parts[part]:x.parts[part+1]]
	}
}

// read returns up to size bytes of a part. If there are none, or they are damaged, it returns zeros.
func (x *Index) read(part int, offset, size uint64) []byte {
	if sound := x.sound[part]; offset+size <= uint64(len(sound)) {
		return sound[offset : offset+size]
	}
	return x.checkAndRead(part, offset, size)
}

func (x *Index) checkAndRead(part int, offset, size uint64) []byte {
	if size == 0 {
		return nil
	}
	start := x.parts[part] + offset
	end := min(start+size, x.parts[part+1])
	if start >= end || size <= uint64(len(zeros)) && part != partStrings && end-start < size {
		x.damaged = true
		return zeros[:]
	}
	for page := start / pageSize; page*pageSize < end; page++ {
		if !x.checked[page] && !x.check(page) {
			x.damaged = true
			return zeros[:]
		}
	}
	return x.data[start:end]
}

// textAt does not touch the bytes, once their pages are checked: most spellings are never looked at.
func (x *Index) textAt(extent []byte) string {
	offset, size := uint64(u32(extent)), uint64(u32(extent[4:]))
	text := x.read(partStrings, offset, size)
	return unsafe.String(unsafe.SliceData(text), len(text))
}

func (x *Index) fileName(id uint32) string {
	return x.textAt(x.read(partFiles, 8*uint64(id), 8))
}

// A row is the answer from an address on. Its call counts from 1; 0 means that there is no answer.
type row struct {
	addr                                    uint64
	call, file, line, column, discriminator uint32
}

func (x *Index) find(addr uint64) (found row) {
	low, high := x.candidates(addr)
	for low < high {
		if middle := (low + high) / 2; x.groupStart(middle) <= addr {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if low == 0 {
		return found
	}
	group := x.read(partGroups, (low-1)*groupSize, groupSize)
	found.addr = binary.LittleEndian.Uint64(group)
	r := wire.NewReader(x.read(partRows, uint64(binary.LittleEndian.Uint32(group[8:])), rowsPerGroup*maxRowSize))
	for i := 0; i < rowsPerGroup && r.Len() > 0; i++ {
		found.addr += r.ULEB()
		if found.addr > addr {
			break
		}
		found.call += unzigzag(r.ULEB())
		found.file += unzigzag(r.ULEB())
		found.line += unzigzag(r.ULEB())
		found.column, found.discriminator = uint32(r.ULEB()), uint32(r.ULEB())
	}
	return found
}

func u32(data []byte) uint32 { return binary.LittleEndian.Uint32(data) }

func unzigzag(n uint64) uint32 { return uint32(n>>1) ^ -uint32(n&1) }

// AppendFrames appends the frames at addr. Their strings lie in the index, and their Functions are
// valid until the next call. After an error the index is of no more use.
func (x *Index) AppendFrames(frames []source.Frame, addr uint64) ([]source.Frame, error) {
	// By now most pages have been read anyway.
	x.lookups++
	if x.lookups == 2*len(x.checked) {
		x.checkAll()
	}
	first, at := len(frames), x.find(addr)
	x.functions = x.functions[:0]
	for at.call != 0 && !x.damaged {
		call := x.read(partCalls, uint64(at.call-1)*callSize, callSize)
		function := x.read(partFunctions, uint64(u32(call))*functionSize, functionSize)
		// These are filled in place: copying them is a fair part of a lookup.
		x.functions, frames = append(x.functions, source.Function{}), append(frames, source.Frame{})
		f, frame := &x.functions[len(x.functions)-1], &frames[len(frames)-1]
		for i, spelling := range f.Fields() {
			*spelling = x.textAt(function[8*i:])
		}
		function = function[8*source.SpellingCount:]
		f.StartLine, f.Wrapper = u32(function), u32(function[4:]) != 0
		frame.Function, frame.Start = f, binary.LittleEndian.Uint64(call[8:])
		frame.Position = dwarf.Position{File: x.fileName(at.file), Line: at.line, Column: at.column, Discriminator: at.discriminator}
		caller := row{call: u32(call[4:]), file: u32(call[16:]), line: u32(call[20:]), column: u32(call[24:]), discriminator: u32(call[28:])}
		// Callers are stored first, so a chain cannot loop.
		x.damaged = x.damaged || caller.call >= at.call
		at = caller
	}
	if x.damaged {
		return frames[:first], ErrUnusable
	}
	return frames, nil
}
