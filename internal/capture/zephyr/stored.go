package zephyr

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// hasHeader reports whether data starts as a binary coredump does.
func hasHeader(data []byte) bool {
	return len(data) >= headerSize && bytes.HasPrefix(data, []byte("ZE")) && data[3] == 0
}

func isPartition(data []byte) bool { return bytes.HasPrefix(data, []byte("CD\x01\x00")) }

// parsePartition takes a copy of the flash that a device has stored its coredump in. The header
// there is padded to the size of a write, which it does not state.
func (c *Coredump) parsePartition(partition []byte) error {
	const shortestHeader, largestWrite, logBitsAt = 16, 4096, 6
	start := shortestHeader
	for start < len(partition) && !hasHeader(partition[start:]) && start <= largestWrite {
		start += 4
	}
	if start >= len(partition) || start > largestWrite {
		return errors.New("it has the header of a flash partition, but no coredump after that")
	}
	data, wordSize := partition[start:], 4
	if data[logBitsAt] == 6 {
		wordSize = 8
	}
	r := wire.At(partition, 4)
	size, _, checksum, failure := r.Uint(wordSize), r.U16(), r.U16(), int32(r.U32())
	data = data[:min(size, uint64(len(data)))]
	var sum uint16
	for _, b := range data {
		sum += uint16(b)
	}
	switch {
	case failure != 0:
		c.notef("the device had the error %d as it stored the coredump, so that may be cut short", failure)
	case uint64(len(data)) < size:
		c.notef("the copy of the partition ends before its coredump does")
	case sum != checksum:
		c.notef(checksumDiffers)
	}
	return c.parse(data)
}

// A prettyDump puts together again what "coredump print pretty" has taken apart: it spells the headers
// out, and gives only the data of each block between a first and a last line.
type prettyDump struct {
	isOpen bool
	id     byte              // of the block that is being described, or 0 for the file's header
	fields map[string]uint64 // of that
	data   []byte            // up to that block
	target uint64
	words  int
}

var (
	prettyField = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(version|pointer size|flag|reason|size of the coredump|size|starts at):? +(0x[0-9a-f]+|\d+)\b`)
	})
	prettyBlocks  = map[string]byte{"arch coredump header": 'A', "thread coredump header": 'T', "memory coredump header": 'M'}
	prettyTargets = []string{"unknown", "x86", "x86_64", "arm cortex-m", "risc v", "xtensa", "arm64"}
)

// line takes one in lower case that is not a part of a block's data.
func (p *prettyDump) line(text string) {
	for heading, id := range prettyBlocks {
		if strings.Contains(text, heading) {
			p.id, p.fields = id, map[string]uint64{}
		}
	}
	if _, name, found := strings.Cut(text, "target: "); found && p.id == 0 {
		p.target = uint64(max(slices.Index(prettyTargets, strings.TrimSpace(name)), 0))
	}
	match := prettyField().FindStringSubmatch(text)
	if match == nil {
		return
	}
	p.fields[match[1]], _ = strconv.ParseUint(match[2], 0, 64)
	if match[1] == "size of the coredump" && p.id == 0 {
		p.words = int(min(p.fields["pointer size"], 64) / 8)
		p.data = slices.Concat([]byte("ZE"), little(p.fields["version"], 2), little(p.target, 2),
			little(uint64(bits.TrailingZeros64(p.fields["pointer size"])), 1), little(p.fields["flag"], 1), little(p.fields["reason"], 4))
	}
}

func little(value uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(nil, value)[:size]
}

// add reports whether the data is all that the latest heading has announced. If not, it is left out.
func (p *prettyDump) add(data []byte) bool {
	size, id := p.fields["size"], p.id
	start, hasStart := p.fields["starts at"]
	header := append([]byte{id}, little(p.fields["version"], 2)...)
	p.fields = map[string]uint64{}
	switch {
	case id == 0, size != uint64(len(data)), id == 'M' && !hasStart:
		return false
	case id == 'M':
		header = slices.Concat(header, little(start, p.words), little(start+size, p.words))
	default:
		header = append(header, little(size, 2)...)
	}
	p.data = append(append(p.data, header...), data...)
	return true
}
