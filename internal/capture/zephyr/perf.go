package zephyr

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
)

const (
	bufferHeading = "perf buf length"
	wordDigits    = 16
	maxDepth      = 4096
	// A count this small is believed even where an image has code at that address.
	usualDepth = 48
)

// HasPerfBuffer reports whether a part of a log has the start of what "perf printbuf" prints.
func HasPerfBuffer(log []byte) bool { return indexFold(log, bufferHeading) >= 0 }

// A PerfReader reads the buffers that "perf printbuf" has printed.
type PerfReader struct {
	// Sample gets the addresses of each whole sample, innermost first. They are valid only during the call.
	Sample func(addrs []uint64)
	// IsCode tells an address from a count, which is how a lost line is noticed.
	IsCode func(addr uint64) bool
	Warn   func(error)

	buffers    int
	want, seen uint64 // words of this buffer
	label      []byte // the letters that whatever saved the log puts before each line
	// A sample is held until the word after it turns out to be a count.
	sample  []uint64
	missing int
	damaged bool
}

// Read reads a whole log.
func (r *PerfReader) Read(log io.Reader) error {
	if err := eachLine(log, r.line); err != nil {
		return err
	}
	if r.buffers == 0 {
		return errors.New(`it has no line "Perf buf length N"; save the console's output of "perf printbuf"`)
	}
	r.endBuffer()
	return nil
}

func (r *PerfReader) line(text []byte) {
	if r.seen < r.want {
		if word, ok := r.wordIn(text); ok {
			r.word(word)
			return
		}
	}
	at := indexFold(text, bufferHeading)
	if at < 0 {
		return
	}
	rest := bytes.TrimLeft(text[at+len(bufferHeading):], " \t\u00a0")
	length, err := strconv.ParseUint(string(rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]), 10, 64)
	if err == nil {
		r.endBuffer()
		r.buffers, r.want, r.seen, r.label = r.buffers+1, length, 0, appendLabel(nil, text[:at])
	}
}

// wordIn takes a word only after the same label as the heading had: a log message may end in 16 digits too.
func (r *PerfReader) wordIn(text []byte) (word uint64, ok bool) {
	for end := 0; end < len(text); end++ {
		start := end
		for word = 0; end < len(text) && isHex(text[end]); end++ {
			word = word<<4 | uint64(text[end]&15+9*(text[end]>>6))
		}
		if end-start == wordDigits && (end == len(text) || !isLetter(text[end])) {
			var scratch [64]byte
			label := appendLabel(scratch[:0], bytes.TrimSuffix(text[:start], []byte("0x")))
			return word, len(label) == 0 || bytes.Equal(label, r.label)
		}
	}
	return 0, false
}

// appendLabel appends the letters of a line's prefix, less those of the shell's prompt.
func appendLabel(label, prefix []byte) []byte {
	for field := range bytes.FieldsSeq(prefix) {
		if bytes.HasSuffix(field, []byte("$")) {
			continue
		}
		for _, c := range field {
			if isLetter(c) {
				label = append(label, c)
			}
		}
	}
	return label
}

func (r *PerfReader) word(word uint64) {
	r.seen++
	switch {
	case r.missing > 0:
		r.sample, r.missing = append(r.sample, word), r.missing-1
	case 0 < word && word <= maxDepth && (word <= usualDepth || !r.IsCode(word)):
		r.flush()
		r.missing = int(word)
	default:
		r.sample, r.damaged = r.sample[:0], true
	}
}

func (r *PerfReader) flush() {
	if len(r.sample) > 0 && r.missing == 0 {
		r.Sample(r.sample)
	}
	r.sample, r.missing = r.sample[:0], 0
}

func (r *PerfReader) endBuffer() {
	switch {
	case r.damaged:
		r.Warn(fmt.Errorf("buffer %d has lost or garbled lines (%d words of %d are there); the samples around those are left out", r.buffers, r.seen, r.want))
	case r.seen < r.want || r.missing > 0:
		r.Warn(fmt.Errorf("buffer %d is cut short: it has %d words of %d; its whole samples are shown", r.buffers, r.seen, r.want))
	}
	r.flush()
	r.damaged = false
}
