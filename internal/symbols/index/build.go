package index

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"slices"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/symbols/source"
)

// A call is a frame without its own position, and with that of its caller.
type call struct {
	function *source.Function
	start    uint64
	caller   uint32
	site     dwarf.Position
}

type builder struct {
	parts     [partCount][]byte
	strings   map[string]uint32
	files     map[string]uint32
	functions map[*source.Function]uint32
	calls     map[call]uint32

	// Neighbouring addresses share most of their calls, which saves looking those up.
	chain    []call // outermost first
	chainIDs []uint32
	lastFile string
	last     row
	rows     int
}

// Build returns an index of what lookup answers, given every address at which that can change. It
// reorders bounds. The same function must always be the same pointer.
func Build(from Fingerprint, bounds []uint64, lookup func(addr uint64) []source.Frame) ([]byte, error) {
	b := &builder{strings: map[string]uint32{}, files: map[string]uint32{}, functions: map[*source.Function]uint32{}, calls: map[call]uint32{}}
	b.fileID("")
	slices.Sort(bounds)
	for _, addr := range slices.Compact(bounds) {
		b.add(addr, lookup(addr))
	}
	size := headerSize
	data := append([]byte(magic), from[:]...)
	for _, part := range b.parts {
		data = binary.LittleEndian.AppendUint64(data, size)
		size += uint64(len(part))
	}
	if size > math.MaxInt32 {
		return nil, errors.New("it would take over 2 GiB")
	}
	data = slices.Grow(binary.LittleEndian.AppendUint64(data, size), int(size+size/pageSize*4))
	for _, part := range b.parts {
		data = append(data, part...)
	}
	for page := range slices.Chunk(data, pageSize) {
		data = binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(page))
	}
	return data, nil
}

func (b *builder) add(addr uint64, frames []source.Frame) {
	next := row{addr: b.last.addr}
	if len(frames) > 0 {
		at := frames[0].Position
		next.call, next.line, next.column, next.discriminator = b.chainID(frames), at.Line, at.Column, at.Discriminator
		next.file = b.last.file
		if at.File != b.lastFile || next.file == 0 {
			next.file, b.lastFile = b.fileID(at.File), at.File
		}
	}
	if next == b.last {
		return
	}
	next.addr = addr
	rows, base := b.parts[partRows], b.last
	if b.rows%rowsPerGroup == 0 {
		b.parts[partGroups] = appendWords(binary.LittleEndian.AppendUint64(b.parts[partGroups], addr), uint32(len(rows)))
		base = row{addr: addr}
	}
	rows = binary.AppendUvarint(rows, addr-base.addr)
	for _, difference := range [...]uint32{next.call - base.call, next.file - base.file, next.line - base.line} {
		rows = binary.AppendVarint(rows, int64(int32(difference)))
	}
	b.parts[partRows] = binary.AppendUvarint(binary.AppendUvarint(rows, uint64(next.column)), uint64(next.discriminator))
	b.last = next
	b.rows++
}

func (b *builder) chainID(frames []source.Frame) uint32 {
	var c call
	for depth := range frames {
		frame := &frames[len(frames)-1-depth]
		c.function, c.start = frame.Function, frame.Start
		if depth == len(b.chain) || b.chain[depth] != c {
			if depth == 0 {
				clear(b.calls) // they belong to the function before
			}
			b.chain, b.chainIDs = append(b.chain[:depth], c), append(b.chainIDs[:depth], b.callID(c))
		}
		c.caller, c.site = b.chainIDs[depth], frame.Position
	}
	return c.caller
}

func (b *builder) callID(c call) uint32 {
	id, known := b.calls[c]
	if !known {
		calls := binary.LittleEndian.AppendUint64(appendWords(b.parts[partCalls], b.functionID(c.function), c.caller), c.start)
		b.parts[partCalls] = appendWords(calls, b.fileID(c.site.File), c.site.Line, c.site.Column, c.site.Discriminator)
		id = uint32(len(b.parts[partCalls]) / callSize)
		b.calls[c] = id
	}
	return id
}

func (b *builder) functionID(f *source.Function) uint32 {
	id, known := b.functions[f]
	if !known {
		id = uint32(len(b.functions))
		b.functions[f] = id
		for _, spelling := range f.All() {
			b.parts[partFunctions] = appendWords(b.parts[partFunctions], b.stringOffset(spelling), uint32(len(spelling)))
		}
		var flags uint32
		if f.Wrapper {
			flags = 1
		}
		b.parts[partFunctions] = appendWords(b.parts[partFunctions], f.StartLine, flags)
	}
	return id
}

func (b *builder) fileID(name string) uint32 {
	id, known := b.files[name]
	if !known {
		id = uint32(len(b.files))
		b.files[name] = id
		b.parts[partFiles] = appendWords(b.parts[partFiles], b.stringOffset(name), uint32(len(name)))
	}
	return id
}

func (b *builder) stringOffset(s string) uint32 {
	offset, known := b.strings[s]
	if !known {
		offset = uint32(len(b.parts[partStrings]))
		b.strings[s] = offset
		b.parts[partStrings] = append(b.parts[partStrings], s...)
	}
	return offset
}

func appendWords(data []byte, words ...uint32) []byte {
	for _, word := range words {
		data = binary.LittleEndian.AppendUint32(data, word)
	}
	return data
}
