// Package spool keeps input that must be read more than once, and may not fit in memory.
package spool

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// inMemory is how much a spool holds before it takes a temporary file.
const inMemory = 8 << 20

// A Spool is written from start to end, and then read anywhere. The zero Spool is empty.
type Spool struct {
	memory []byte
	file   *os.File
	named  bool
	size   int64
}

// Write appends.
func (s *Spool) Write(data []byte) (int, error) {
	s.size += int64(len(data))
	if s.size <= inMemory {
		s.memory = append(s.memory, data...)
		return len(data), nil
	}
	if err := s.spill(data); err != nil {
		return 0, fmt.Errorf("it needs room in the folder that TMPDIR names: %w", err)
	}
	return len(data), nil
}

func (s *Spool) spill(data []byte) (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "truestack-input-")
		if err != nil {
			return err
		}
		// With no name, it cannot be left behind. Only Windows cannot unlink a file that is open.
		s.named = os.Remove(s.file.Name()) != nil
		data = append(s.memory, data...)
		s.memory = nil
	}
	_, err = s.file.Write(data)
	return err
}

// Reader returns all that has been written.
func (s *Spool) Reader() *io.SectionReader {
	if s.file == nil {
		return io.NewSectionReader(bytes.NewReader(s.memory), 0, s.size)
	}
	return io.NewSectionReader(s.file, 0, s.size)
}

// Discard frees the spool.
func (s *Spool) Discard() {
	if s.file != nil {
		_ = s.file.Close()
	}
	if s.named {
		_ = os.Remove(s.file.Name())
	}
	*s = Spool{}
}
