package zephyr

import (
	"encoding/binary"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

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
