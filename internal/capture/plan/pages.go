package plan

import (
	"io"
	"sync"
)

const pageSize = 4096

// Pages reads memory that is taken to stand still, with one system call for many small reads that lie close together.
type Pages struct {
	memory io.ReaderAt
	addrs  [32]int64 // 0 for a place that is free
	sizes  [32]int   // a core file can hold a part of a page
	data   [32][pageSize]byte
}

var sparePages = sync.Pool{New: func() any { return new(Pages) }}

// NewPages returns a reader that has read nothing yet. The caller should Release it.
func NewPages(memory io.ReaderAt) *Pages {
	p := sparePages.Get().(*Pages)
	p.memory = memory
	clear(p.addrs[:])
	return p
}

// Release ends its use.
func (p *Pages) Release() {
	p.memory = nil
	sparePages.Put(p)
}

// ReadAt implements io.ReaderAt.
func (p *Pages) ReadAt(data []byte, addr int64) (int, error) {
	offset := addr % pageSize
	if addr >= pageSize && offset+int64(len(data)) <= pageSize {
		if page := p.page(addr - offset); offset+int64(len(data)) <= int64(len(page)) {
			return copy(data, page[offset:]), nil
		}
	}
	return p.memory.ReadAt(data, addr)
}

func (p *Pages) page(addr int64) []byte {
	place := addr / pageSize % int64(len(p.addrs))
	if p.addrs[place] != addr {
		p.addrs[place] = addr
		p.sizes[place], _ = p.memory.ReadAt(p.data[place][:], addr)
	}
	return p.data[place][:p.sizes[place]]
}
