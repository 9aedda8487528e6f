// Package perfmap reads the /tmp/perf-PID.map files in which a JIT names its code. Each line is
// "START SIZE name", with the numbers in hex. There are no times, so where lines overlap the later
// one is the newer.
package perfmap

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"
)

// MaxLine is where lines are cut.
const MaxLine = 4096

// An Entry is one line.
type Entry struct {
	Addr, Size uint64
	Name       string
}

// A Reader reads the entries of a file, which may still be growing or be written anew.
type Reader struct {
	// Skipped counts the lines that were neither blank nor entries.
	Skipped int

	file   io.ReaderAt
	offset int64  // of the first line not yet read
	last   []byte // the start of the line before that
	lastAt int64
	buffer *bufio.Reader
}

// NewReader returns a reader of the file.
func NewReader(file io.ReaderAt) *Reader {
	return &Reader{file: file, buffer: bufio.NewReaderSize(nil, MaxLine)}
}

// Read passes to use the entries written since the last call, until that returns false. A last line
// with no end may be half of one, so it waits for a later call.
func (r *Reader) Read(use func(Entry) bool) error {
	if r.rewritten() {
		r.offset, r.last = 0, nil
	}
	r.buffer.Reset(io.NewSectionReader(r.file, r.offset, math.MaxInt64-r.offset))
	var line []byte
	for {
		part, err := r.buffer.ReadSlice('\n')
		line = append(line[:0], part...)
		length := int64(len(part))
		// No name is this long, and a sparse file could go on for ever.
		const longest = 16 << 20
		for errors.Is(err, bufio.ErrBufferFull) {
			if length > longest {
				return errors.New("it has a line of over 16 MiB")
			}
			part, err = r.buffer.ReadSlice('\n')
			length += int64(len(part))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		r.last, r.lastAt = append(r.last[:0], line...), r.offset
		r.offset += length
		text := strings.TrimSpace(string(line))
		if entry, ok := parse(text); ok {
			if !use(entry) {
				return nil
			}
		} else if text != "" {
			r.Skipped++
		}
	}
}

// rewritten reports whether the last line read has gone, as when a JVM is asked for its map again.
func (r *Reader) rewritten() bool {
	if len(r.last) == 0 {
		return false
	}
	now := make([]byte, len(r.last))
	n, _ := r.file.ReadAt(now, r.lastAt)
	return !bytes.Equal(now[:n], r.last)
}

func parse(line string) (Entry, bool) {
	addr, rest, addrOK := cutHex(line)
	size, name, sizeOK := cutHex(rest)
	return Entry{addr, size, name}, addrOK && sizeOK && addr+size >= addr
}

func cutHex(text string) (value uint64, rest string, ok bool) {
	end := strings.IndexAny(text, " \t")
	if end < 0 {
		end = len(text)
	}
	value, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(text[:end]), "0x"), 16, 64)
	return value, strings.TrimLeft(text[end:], " \t"), err == nil
}
