package perfdata

import (
	"bufio"
	"io"
)

// A source gives the bytes of one record after another.
type source interface {
	// peek returns n bytes from that far into the current record, or fewer if the source ends
	// first. They are valid until the next call.
	peek(offset, n int) []byte
	// advance moves on to the next record.
	advance(n int64)
	// failure returns the error, other than its end, that made the source stop.
	failure() error
}

// A record has a 16-bit size.
const maxRecordSize = 1 << 16

// A streamSource reads a pipe, or decompressed records.
type streamSource struct {
	r   *bufio.Reader
	err error
}

func newStreamSource(r io.Reader) *streamSource {
	return &streamSource{r: bufio.NewReaderSize(r, 4*maxRecordSize)}
}

func (s *streamSource) peek(offset, n int) []byte {
	data, err := s.r.Peek(offset + n)
	s.note(err)
	return data[min(offset, len(data)):]
}

func (s *streamSource) advance(n int64) {
	_, err := s.r.Discard(int(min(n, 1<<31-1)))
	s.note(err)
}

func (s *streamSource) note(err error) {
	if s.err == nil && isFailure(err) {
		s.err = err
	}
}

func (s *streamSource) failure() error { return s.err }

func isFailure(err error) bool { return err != nil && err != io.EOF && err != io.ErrUnexpectedEOF } //nolint:errorlint // readers return these bare

// A fileSource reads only what is asked for. Every sample has room for the largest stack, and most
// of that is never used.
type fileSource struct {
	file          io.ReaderAt
	position, end int64 // of the current record, and of all records
	window        []byte
	windowAt      int64
	err           error
}

func newFileSource(file io.ReaderAt, start, end int64) *fileSource {
	return &fileSource{file: file, position: start, end: end, window: make([]byte, 0, maxRecordSize)}
}

func (s *fileSource) peek(offset, n int) []byte {
	at := s.position + int64(offset)
	if windowEnd := s.windowAt + int64(len(s.window)); at < s.windowAt || at+int64(n) > windowEnd {
		ahead := maxRecordSize
		if at > windowEnd { // the next read will probably skip a stack too
			ahead = 2 * sampleHeadSize
		}
		s.window, s.windowAt = s.read(s.window[:max(n, ahead)], at), at
	}
	data := s.window[at-s.windowAt:]
	return data[:min(n, len(data))]
}

// read fills as much of the buffer as the records reach.
func (s *fileSource) read(buffer []byte, at int64) []byte {
	n, err := s.file.ReadAt(buffer[:max(0, min(int64(len(buffer)), s.end-at))], at)
	if isFailure(err) {
		s.err = err
	}
	return buffer[:n]
}

func (s *fileSource) advance(n int64) { s.position += min(n, max(0, s.end-s.position)) }

func (s *fileSource) failure() error { return s.err }
