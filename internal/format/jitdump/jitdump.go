// Package jitdump reads the jit-PID.dump files in which a JIT logs the code that it makes. The
// format is that of Linux's tools/perf/Documentation/jitdump-specification.txt, little-endian only.
//
// Most of a file is code and line tables that no sample will need, so a [Reader] skips them and a
// [Code] reads its own when asked.
package jitdump

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

const (
	magic, swappedMagic = 0x4a695444, 0x4454694a
	headerSize          = 40
	prefixSize          = 16 // of every record
	flagCounterClock    = 1

	// MaxRecord is the size of the largest record that is believed.
	MaxRecord = 64 << 20
	// MaxName is where names are cut.
	MaxName = 4096
	// Line tables wait for their code. A writer that compiles a module at a time has many waiting.
	maxWaiting = 1 << 16
)

const (
	recordLoad = iota
	recordMove
	recordLines
	recordClose
	recordUnwind
)

// IsName reports whether a path is that of a jitdump file. Its writer maps it as if it were code, so
// that the path shows among the mappings.
func IsName(name string) bool {
	return strings.HasSuffix(name, ".dump") && strings.HasPrefix(path.Base(name), "jit-")
}

// A Header describes a file.
type Header struct {
	Machine elf.Machine
	// CounterClock says that times are a CPU's counter. Otherwise they are CLOCK_MONOTONIC.
	CounterClock bool
}

// An Event is the loading of new code at Addr or, if Code is nil, a move from From to Addr.
type Event struct {
	Time       uint64
	Addr, Size uint64
	From       uint64
	Code       *Code
}

// A Reader reads the events of a file, which may still be growing.
type Reader struct {
	Header Header // valid once Next has returned an event

	file     io.ReaderAt
	offset   int64 // of the next record; 0 until the header has been read
	window   []byte
	windowAt int64
	lines    map[uint64]section // by the address of the code that they precede
	unwind   section
	fromV8   bool
	err      error
}

// A section is a part of the file.
type section struct {
	offset int64
	size   uint32
}

// NewReader returns a reader of the file, which must stay open for as long as any [Code] is used.
func NewReader(file io.ReaderAt) *Reader { return &Reader{file: file, lines: map[uint64]section{}} }

// Next returns the next event. Its error is io.EOF if no whole one has been written yet, and it may
// then be called again. Any other error is final.
func (r *Reader) Next() (Event, error) {
	if r.offset == 0 && r.err == nil {
		if err := r.readHeader(); errors.Is(err, io.EOF) {
			return Event{}, err
		} else if err != nil {
			r.err = err
		}
	}
	for r.err == nil {
		event, found, err := r.readRecord()
		if found || errors.Is(err, io.EOF) {
			return event, err
		}
		r.err = err
	}
	return Event{}, r.err
}

// peek returns size bytes of the file, which are valid until the next call.
func (r *Reader) peek(offset int64, size int) ([]byte, error) {
	const windowSize = 32 << 10
	if offset < r.windowAt || offset+int64(size) > r.windowAt+int64(len(r.window)) {
		if r.window == nil {
			r.window = make([]byte, windowSize)
		}
		n, err := r.file.ReadAt(r.window[:windowSize], offset)
		r.window, r.windowAt = r.window[:n], offset
		if n < size {
			return nil, err
		}
	}
	return r.window[offset-r.windowAt:][:size], nil
}

func (r *Reader) readHeader() error {
	data, err := r.peek(0, headerSize)
	if err != nil {
		return err
	}
	h := wire.NewReader(data)
	switch h.U32() {
	case magic:
	case swappedMagic:
		return errors.New("it is big-endian, which is not supported")
	default:
		return errors.New("it is not a jitdump file")
	}
	version, size := h.U32(), h.U32()
	// For some years perf's own agent wrote 2, for the same format.
	if version != 1 && version != 2 || size < headerSize {
		return fmt.Errorf("its header has the unknown version %d or size %d", version, size)
	}
	r.Header.Machine = elf.Machine(h.U32())
	const paddingOfV8 = 0xdeadbeef
	r.fromV8 = h.U32() == paddingOfV8
	h.Skip(12) // a process ID, and a time on a clock that differs by writer
	r.Header.CounterClock = h.U64()&flagCounterClock != 0
	r.offset = int64(size)
	return nil
}

func (r *Reader) readRecord() (event Event, found bool, err error) {
	data, err := r.peek(r.offset, prefixSize)
	if err != nil {
		return event, false, err
	}
	prefix := wire.NewReader(data)
	id, size := prefix.U32(), prefix.U32()
	event.Time = prefix.U64()
	if id == 0 && size == 0 && event.Time == 0 {
		// A writer that maps its file makes it longer first, and fills it in later.
		r.window = r.window[:0]
		return Event{}, false, io.EOF
	}
	if size < prefixSize || size > MaxRecord {
		return event, false, fmt.Errorf("the record at offset %d claims %d bytes", r.offset, size)
	}
	body := section{r.offset + prefixSize, size - prefixSize}
	const loadFields = 40
	data, err = r.peek(body.offset, min(int(body.size), loadFields+MaxName))
	if err != nil {
		return Event{}, false, err
	}
	fields, lineAddr := wire.NewReader(data), uint64(0)
	switch id {
	case recordLoad:
		fields.Skip(16) // pid, tid, and the address again
		event.Addr, event.Size = fields.U64(), fields.U64()
		fields.Skip(8) // index
		name, _, _ := bytes.Cut(fields.Rest(), []byte{0})
		event.Code = &Code{Name: string(name), Addr: event.Addr, Size: event.Size, file: r.file, fromV8: r.fromV8}
		if skip := uint32(loadFields + len(name) + 1); len(name) < MaxName && skip <= body.size && uint64(body.size-skip) >= event.Size {
			event.Code.bytes = section{body.offset + int64(skip), uint32(event.Size)}
		}
	case recordMove:
		fields.Skip(16)
		event.From, event.Addr, event.Size = fields.U64(), fields.U64(), fields.U64()
	case recordLines:
		lineAddr = fields.U64()
	}
	if fields.Failed() {
		return Event{}, false, fmt.Errorf("the record at offset %d is too short for its kind", r.offset)
	}
	end := r.offset + int64(size)
	if _, err := r.peek(end-1, 1); err != nil {
		return Event{}, false, err
	}
	r.offset = end
	switch id {
	case recordLoad:
		event.Code.lines, event.Code.unwind, r.unwind = r.lines[event.Addr], r.unwind, section{}
		delete(r.lines, event.Addr)
	case recordLines:
		if len(r.lines) >= maxWaiting {
			clear(r.lines)
		}
		r.lines[lineAddr] = body
	case recordUnwind:
		r.unwind = body
	}
	return event, id == recordLoad || id == recordMove, nil
}
