package deflate

import "io"

// A bitReader holds the next bits of its data, the first in the lowest place. Above those that it counts
// there may be more of the data.
type bitReader struct {
	data  []byte
	next  int
	bits  uint64
	count uint
}

func (r *bitReader) refill() {
	for r.count < 56 && r.next < len(r.data) {
		r.bits |= uint64(r.data[r.next]) << r.count
		r.next++
		r.count += 8
	}
}

func (r *bitReader) drop(width uint) error {
	if width > r.count {
		return io.ErrUnexpectedEOF
	}
	r.bits >>= width
	r.count -= width
	return nil
}

func (r *bitReader) read(width uint) (int, error) {
	r.refill()
	value := int(r.bits & (1<<width - 1))
	return value, r.drop(width)
}

// decode reads a code and its extra bits.
func (r *bitReader) decode(t *table, rootBits uint) (e entry, value int, err error) {
	r.refill()
	e = t.follow(t[r.bits&(1<<rootBits-1)], r.bits, rootBits)
	if e == unusedCode {
		return e, 0, ErrDamaged
	}
	value = e.value(r.bits)
	return e, value, r.drop(e.width())
}

// align skips to a whole byte, and gives back those that have been read ahead.
func (r *bitReader) align() {
	r.next -= int(r.count / 8)
	r.bits, r.count = 0, 0
}
