package unwind

// copies reads a snapshot's memory.
type copies struct {
	regions []Region
	last    Region // the next word is nearly always in it too
	// next is where the search starts. A plan's many small copies are read in the order in which
	// they were made.
	next int
}

// bytes returns the size bytes at addr, if one region holds them all.
func (c *copies) bytes(addr uint64, size int) ([]byte, bool) {
	if data, ok := c.last.Slice(addr, size); ok {
		return data, true
	}
	// A plan may have copied a few words of the stack again, but fast steps need the whole.
	if data, ok := c.search(0, min(1, len(c.regions)), addr, size); ok {
		return data, true
	}
	const lookAhead = 16
	if data, ok := c.search(c.next, min(c.next+lookAhead, len(c.regions)), addr, size); ok {
		return data, true
	}
	return c.search(0, len(c.regions), addr, size)
}

func (c *copies) search(from, to int, addr uint64, size int) ([]byte, bool) {
	for i := from; i < to; i++ {
		if data, ok := c.regions[i].Slice(addr, size); ok {
			c.last = c.regions[i]
			c.next = max(c.next, i)
			return data, true
		}
	}
	return nil, false
}

// Slice returns the size bytes at addr, if the region holds them.
func (r *Region) Slice(addr uint64, size int) ([]byte, bool) {
	offset, length := addr-r.Addr, uint64(len(r.Data))
	if offset > length || length-offset < uint64(size) {
		return nil, false
	}
	return r.Data[offset : offset+uint64(size)], true
}
