package deflate

import "math/bits"

// An entry says what a code stands for. From the lowest byte up it holds the width of the code with its
// extra bits, that of the code alone beside the flags, and in two bytes the value to which the extra bits are added.
type entry uint32

const (
	unusedCode entry = 0

	isLiteral entry = 1 << 12
	isRange   entry = 1 << 13 // of lengths or of distances
	isEnd     entry = 1 << 14
	isLink    entry = 1 << 15 // its base is where the longer codes are, and its width how many more bits index them

	repeatsLength = isEnd // among the codes of lengths, which have no end
)

func newEntry(flag entry, base, extraBits int) entry { return flag | entry(base<<16|extraBits) }

func (e entry) width() uint { return uint(e & 63) }
func (e entry) base() int   { return int(e >> 16) }

// value takes bits that start with the entry's code.
func (e entry) value(bits uint64) int { return e.base() + int(bits&(1<<e.width()-1)>>(e>>8&15)) }

const (
	longestCode = 15
	// How many bits index the first part of each table.
	symbolBits, distanceBits, lengthBits = 10, 8, 7
	// Each link of a whole code leads to two codes at least, so this holds 144 links of 32 entries, or 16 of 128.
	tableSize = 1 << 13
)

type table [tableSize]entry

// follow returns e itself unless it is a link.
func (t *table) follow(e entry, bits uint64, rootBits uint) entry {
	if e&isLink == 0 {
		return e
	}
	return t[(e.base()+int(bits>>rootBits&(1<<e.width()-1)))%tableSize]
}

// build takes the length of each symbol's code, and what each symbol means.
func (t *table) build(lengths []uint8, meanings []entry, rootBits uint) error {
	var counts, nextCode [longestCode + 1]int
	for _, length := range lengths {
		counts[length]++
	}
	code, longest := 0, uint(0)
	for length := uint(1); length <= longestCode; length++ {
		nextCode[length] = code
		code = (code + counts[length]) << 1
		if counts[length] > 0 {
			longest = length
		}
	}
	// Compressors leave codes unused only if there is one symbol, or none.
	if code != 2<<longestCode && (longest > 1 || counts[1] > 1) {
		return ErrDamaged
	}
	root := t[:1<<rootBits]
	clear(root)
	free := len(root)
	for symbol, length := range lengths {
		if length == 0 {
			continue
		}
		index := int(bits.Reverse16(uint16(nextCode[length])) >> (16 - length))
		nextCode[length]++
		e := meanings[symbol]
		if e != unusedCode {
			e += entry(length)<<8 + entry(length)
		}
		if uint(length) <= rootBits {
			spread(root, index, uint(length), e)
			continue
		}
		link := &root[index%len(root)]
		if *link == unusedCode {
			*link = newEntry(isLink, free, int(longest-rootBits))
			free += 1 << link.width()
		}
		spread(t[link.base():][:1<<link.width()], index>>rootBits, uint(length)-rootBits, e)
	}
	return nil
}

// spread sets each entry whose index starts with a code.
func spread(entries []entry, code int, length uint, e entry) {
	for i := code; i < len(entries); i += 1 << length {
		entries[i] = e
	}
}

// What the symbols of the three alphabets mean.
var (
	symbolMeanings   = newSymbolMeanings()
	distanceMeanings = appendRanges(make([]entry, 0, 32), 1, 30, 2)[:32]
	lengthMeanings   = append(literals(16), newEntry(repeatsLength, 3, 2), newEntry(isRange, 3, 3), newEntry(isRange, 11, 7))
)

func literals(count int) []entry {
	meanings := make([]entry, count)
	for i := range meanings {
		meanings[i] = newEntry(isLiteral, i, 0)
	}
	return meanings
}

func newSymbolMeanings() []entry {
	meanings := append(literals(256), isEnd)
	meanings = appendRanges(meanings, 3, 28, 4)
	return append(meanings, newEntry(isRange, longestMatch, 0), unusedCode, unusedCode)
}

// appendRanges adds ranges that follow each other. After two groups of single values, each group's are twice as wide as the last's.
func appendRanges(meanings []entry, base, count, group int) []entry {
	for i := range count {
		extraBits := max(i/group-1, 0)
		meanings = append(meanings, newEntry(isRange, base, extraBits))
		base += 1 << extraBits
	}
	return meanings
}
