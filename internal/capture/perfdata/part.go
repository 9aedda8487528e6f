package perfdata

import (
	"cmp"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

const maxZstdWindow = 128 << 20 // that of the highest level

// A part reads the records of one file. Its compressed records are pieces of one stream, and what
// that holds may straddle them.
type part struct {
	*replay
	outer      source
	inner      *streamSource // nil until the first compressed record
	decoder    *zstd.Decoder
	compressed []byte // what the decoder has not taken yet
	reached    uint64 // the time of its last record
}

// readAll always goes on with the part that is furthest behind, so that little has to be queued.
func (p *replay) readAll() {
	var parts []*part
	for _, records := range p.parts {
		parts = append(parts, &part{replay: p, outer: records})
	}
	for len(parts) > 0 {
		behind := slices.MinFunc(parts, func(a, b *part) int { return cmp.Compare(a.reached, b.reached) })
		p.latest = behind.reached
		more := behind.step()
		behind.reached = p.latest
		if !more {
			behind.close()
			parts = slices.DeleteFunc(parts, func(other *part) bool { return other == behind })
		}
	}
}

// step moves on by a record, and reports whether there was a whole one.
func (p *part) step() bool {
	if p.inner != nil {
		h, ok := peekHeader(p.inner)
		return ok && p.read(p.inner, h)
	}
	h, ok := peekHeader(p.outer)
	if !ok || !h.isCompressed() {
		return ok && p.read(p.outer, h)
	}
	var err error
	p.decoder, err = zstd.NewReader(p, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err == nil {
		p.inner = newStreamSource(p.decoder)
	}
	return err == nil
}

func (p *part) close() {
	if p.inner != nil {
		p.cut = p.cut || p.inner.failure() != nil || p.inner.r.Buffered() > 0
		p.decoder.Close()
	}
}

func (h header) isCompressed() bool { return h.kind == recordCompressed || h.kind == recordCompressed2 }

// Read feeds the decoder, which asks for more only once all its output was used.
func (p *part) Read(buffer []byte) (int, error) {
	for len(p.compressed) == 0 {
		h, ok := peekHeader(p.outer)
		if ok && h.isCompressed() {
			p.takeCompressed(h)
		} else if !ok || !p.read(p.outer, h) {
			return 0, io.EOF
		}
	}
	n := copy(buffer, p.compressed)
	p.compressed = p.compressed[n:]
	return n, nil
}

// takeCompressed keeps the source's own bytes, since nothing peeks until they are used up.
func (p *part) takeCompressed(h header) {
	body, whole := peekBody(p.outer, h)
	p.cut = p.cut || !whole // its whole blocks still hold samples
	p.outer.advance(int64(headerSize + len(body)))
	if r := wire.NewReader(body); h.kind == recordCompressed2 {
		body = r.Bytes(min(r.U64(), uint64(max(0, len(body)-8)))) // padding follows
	}
	p.compressed = body
}
