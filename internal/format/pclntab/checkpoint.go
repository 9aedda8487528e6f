package pclntab

// checkpointDistance is how much code a lookup reads the rows of, at most.
const checkpointDistance = 256

// checkpoints holds, for each pc-value table that was read far, its state before every multiple of
// that distance. A table can only be read from its start, and most addresses lie in long functions.
type checkpoints map[uint32][]run

// before returns a state whose row ends at or before offset.
func (c checkpoints) before(t *Table, table uint32, offset uint64) run {
	const most = 1 << 12 // a damaged table can claim any size for a function
	points, want := c[table], int(min(offset/checkpointDistance, most))
	if want < len(points) {
		return points[want]
	}
	at := run{next: table, value: -1}
	if len(points) > 0 {
		at = points[len(points)-1]
	}
	for len(points) <= want {
		if next, ok := t.advance(at, uint64(at.end)); ok && int(next.end) <= len(points)*checkpointDistance {
			at = next
		} else {
			points = append(points, at)
		}
	}
	c[table] = points
	return at
}
