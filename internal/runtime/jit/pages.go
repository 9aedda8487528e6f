package jit

import (
	"io"
	"math"
)

const pageSize = 4096

// pages reads a process's code a page at a time, and keeps what it has read for a moment.
type pages struct {
	from io.ReaderAt // may be nil
	read map[uint64]*[pageSize]byte
	free []*[pageSize]byte
}

func (p *pages) forget() {
	const maxKept = 256
	for _, page := range p.read {
		if page != nil && len(p.free) < maxKept {
			p.free = append(p.free, page)
		}
	}
	clear(p.read)
}

// page returns nil if the page cannot be read.
func (p *pages) page(addr uint64) *[pageSize]byte {
	page, ok := p.read[addr]
	if ok || p.from == nil || addr > math.MaxInt64-pageSize {
		return page
	}
	if last := len(p.free) - 1; last >= 0 {
		page, p.free = p.free[last], p.free[:last]
	} else {
		page = new([pageSize]byte)
	}
	if n, _ := p.from.ReadAt(page[:], int64(addr)); n < pageSize {
		page, p.free = nil, append(p.free, page)
	}
	if p.read == nil {
		p.read = map[uint64]*[pageSize]byte{}
	}
	p.read[addr] = page
	return page
}

// appendAt appends the size bytes at addr, or as many as can be read.
func (p *pages) appendAt(data []byte, addr, size uint64) []byte {
	for size > 0 {
		page := p.page(addr &^ (pageSize - 1))
		if page == nil {
			break
		}
		part := page[addr%pageSize:][:min(size, pageSize-addr%pageSize)]
		data, addr, size = append(data, part...), addr+uint64(len(part)), size-uint64(len(part))
	}
	return data
}
