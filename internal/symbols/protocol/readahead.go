package protocol

import (
	"bytes"
	"io"
)

const (
	chunkSize   = 64 << 10
	chunksAhead = 16
)

// A readAhead collects the requests of a client that sends them in bulk, since a pipe holds too few for a
// good batch. A client that waits for each reply is read directly, which is quicker for it.
type readAhead struct {
	in     io.Reader
	chunks chan []byte // nil until a bulk has come
	err    error       // why chunks was closed
	done   chan struct{}
	rest   []byte
}

func newReadAhead(in io.Reader) *readAhead { return &readAhead{in: in, done: make(chan struct{})} }

func (r *readAhead) Read(to []byte) (int, error) {
	if r.chunks == nil {
		n, err := r.in.Read(to)
		if n >= chunkSize/4 && err == nil {
			r.chunks = make(chan []byte, chunksAhead)
			go r.collect()
		}
		return n, err
	}
	if len(r.rest) == 0 {
		var isOpen bool
		r.rest, isOpen = <-r.chunks
		if !isOpen {
			return 0, r.err
		}
	}
	n := copy(to, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// hasLineEnd reports whether the end of a line can be read without waiting.
func (r *readAhead) hasLineEnd() bool {
	if len(r.rest) == 0 {
		select {
		case r.rest = <-r.chunks:
		default:
		}
	}
	return bytes.IndexByte(r.rest, '\n') >= 0
}

func (r *readAhead) collect() {
	defer close(r.chunks)
	buffer := make([]byte, chunkSize)
	for r.err == nil {
		var n int
		n, r.err = r.in.Read(buffer)
		select {
		case r.chunks <- bytes.Clone(buffer[:n]):
		case <-r.done:
			return
		}
	}
}

func (r *readAhead) close() { close(r.done) }
