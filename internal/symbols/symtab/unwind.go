package symtab

import (
	stdelf "debug/elf"
	"encoding/binary"
	"math"
	"sort"

	"github.com/truestack-dev/truestack/internal/format/elf"
)

// nextUnwindEntry returns the first address after addr where .eh_frame_hdr says that a function
// starts. It knows of functions whose symbols were stripped.
func nextUnwindEntry(file *elf.File, addr uint64) uint64 {
	// Version 1, with the encodings that every linker uses.
	const usualHeader, headerSize, entrySize = "\x01\x1b\x03\x3b", 12, 8
	segment := file.Segment(stdelf.PT_GNU_EH_FRAME)
	if segment == nil {
		return math.MaxUint64
	}
	data := file.SegmentData(segment)
	if len(data) < headerSize || string(data[:4]) != usualHeader {
		return math.MaxUint64
	}
	start := func(i int) uint64 {
		return segment.Addr + uint64(int32(binary.LittleEndian.Uint32(data[headerSize+i*entrySize:])))
	}
	count := min(int(binary.LittleEndian.Uint32(data[8:])), (len(data)-headerSize)/entrySize)
	if i := sort.Search(count, func(i int) bool { return start(i) > addr }); i < count {
		return start(i)
	}
	return math.MaxUint64
}
