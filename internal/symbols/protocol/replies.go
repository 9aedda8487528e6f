package protocol

import (
	"io"

	"github.com/truestack-dev/truestack/internal/symbols"
)

// replies go out in the order of their requests, though lookups are held back to be answered together.
type replies struct {
	writer bulkWriter
	batch  batch
}

// lookUp replies with the frames at an address. The describer must stay the same until the next settle.
func (r *replies) lookUp(table *symbols.Table, addr uint64, describe Describer) {
	if table != r.batch.table || r.batch.isFull() {
		r.settle()
	}
	if table != r.batch.table {
		r.batch.table = table
		r.batch.replySize = 0
	}
	r.batch.describe = describe
	r.batch.addrs = append(r.batch.addrs, addr)
}

// add replies to a line at once.
func (r *replies) add(answer Answer, line []byte) {
	r.settle()
	r.writer.text = answer(r.writer.text, line)
	r.writer.flushIfFull()
}

func (r *replies) settle() { r.batch.answer(&r.writer) }

func (r *replies) flush() {
	r.settle()
	r.writer.flush()
}

// A bulkWriter is appended to. With a bufio.Writer's free space, each reply that overran it would allocate.
type bulkWriter struct {
	out  io.Writer
	text []byte
	err  error // the first
}

func (w *bulkWriter) flushIfFull() {
	const flushSize = 60 << 10
	if len(w.text) >= flushSize {
		w.flush()
	}
}

func (w *bulkWriter) flush() {
	if w.err == nil && len(w.text) > 0 {
		_, w.err = w.out.Write(w.text)
	}
	w.text = w.text[:0]
}
