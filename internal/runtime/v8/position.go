package v8

import "encoding/binary"

// A position is a place in the source of a function that may have been inlined.
type position uint64

func (p position) offset() int   { return int(p>>1&(1<<30-1)) - 1 }
func (p position) inlining() int { return int(p>>31&(1<<16-1)) - 1 }

// positionAt returns the last entry of a table of source positions at or before an offset in the code.
func positionAt(table []byte, offset int64) position {
	if offset == noPosition {
		return 0
	}
	before, _ := positionsAround(table, offset)
	return before
}

// positionsAround also returns the next entry, or 0.
func positionsAround(table []byte, offset int64) (p, next position) {
	at := int64(-1) // which V8 keeps for a function's entry
	for len(table) > 0 {
		// The step's sign only says whether a statement starts there.
		step, n := binary.Varint(table)
		if n <= 0 {
			break
		}
		move, m := binary.Varint(table[n:])
		at += max(step, -step-1)
		if m <= 0 {
			break
		}
		if at > offset {
			return p, p + position(move)
		}
		p, table = p+position(move), table[n+m:]
	}
	return p, 0
}
