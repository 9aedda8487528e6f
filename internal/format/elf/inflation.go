package elf

import (
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/truestack-dev/truestack/internal/format/mapped"
)

// An Inflater lets the readers of one file inflate each of its sections once between them, even if each
// has opened the file itself. Its zero value is ready, and it is safe for concurrent use.
type Inflater struct {
	mu   sync.Mutex
	open map[sectionKey]*inflation
}

type sectionKey struct {
	path                             string
	size, modified                   int64
	offset, storedSize, inflatedSize uint64
	method                           elf.CompressionType
}

// An inflation is a compressed section, as far as any of its users has read it.
type inflation struct {
	name  string
	whole []byte // room for all of it
	ready atomic.Uint64

	owner *Inflater
	key   sectionKey
	file  fs.FileInfo // its users hold it open, so no other can have its inode
	users int

	mu      sync.Mutex
	decoder decoder // nil once it is done
	err     error
}

var inflatedBytes atomic.Int64

// InflatedBytes returns how much memory all inflated sections take. The collector does not know of it.
func InflatedBytes() uint64 { return uint64(inflatedBytes.Load()) }

// join returns the inflation of a section, which the caller must leave.
func (in *Inflater) join(f *File, s *Section, method elf.CompressionType, size uint64) (*inflation, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	z := &inflation{name: s.describe(f), owner: in, file: f.Info()}
	if z.file != nil {
		z.key = sectionKey{f.Path, z.file.Size(), z.file.ModTime().UnixNano(), s.Offset, s.Size, size, method}
	}
	if shared := in.open[z.key]; shared != nil && os.SameFile(shared.file, z.file) {
		shared.users++
		return shared, nil
	}
	var err error
	z.decoder, err = newDecoder(method)
	if err != nil {
		return nil, err
	}
	z.whole, err = mapped.Reserve(int(size))
	if err != nil {
		return nil, err
	}
	if in.open == nil {
		in.open = map[sectionKey]*inflation{}
	}
	z.users++
	in.open[z.key] = z
	return z, nil
}

func (z *inflation) leave() {
	z.owner.mu.Lock()
	defer z.owner.mu.Unlock()
	z.users--
	if z.users > 0 {
		return
	}
	if z.owner.open[z.key] == z {
		delete(z.owner.open, z.key)
	}
	z.decoder = nil
	inflatedBytes.Add(-int64(z.ready.Load()))
	_ = mapped.Release(z.whole)
}

// upto takes the caller's own mapping of the compressed bytes, since another user's may be gone.
func (z *inflation) upto(end uint64, compressed []byte) ([]byte, error) {
	end = min(end, uint64(len(z.whole)))
	var err error
	for z.ready.Load() < end && err == nil {
		err = z.advance(end, compressed)
	}
	return z.whole[:z.ready.Load()], err
}

// advance goes in short steps, so that a user who needs less does not wait for one who needs more.
func (z *inflation) advance(end uint64, compressed []byte) error {
	const leastStep, longestStep = 32 << 10, 256 << 10
	z.mu.Lock()
	defer z.mu.Unlock()
	ready := z.ready.Load()
	if ready >= end {
		return nil
	}
	if z.err != nil {
		return z.err
	}
	z.err = mapped.ErrShrunk // it stays if the file faults
	written, err := z.decoder.Fill(z.whole, int(min(end+leastStep, ready+longestStep, uint64(len(z.whole)))), compressed)
	z.err = nil
	if err != nil {
		z.err = fmt.Errorf("cannot decompress %s: %w", z.name, err)
	}
	inflatedBytes.Add(int64(written) - int64(ready))
	z.ready.Store(uint64(written))
	if written == len(z.whole) || err != nil {
		z.decoder = nil
	}
	return z.err
}
