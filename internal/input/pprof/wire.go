package pprof

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/truestack-dev/truestack/internal/input/spool"
	"github.com/truestack-dev/truestack/internal/profile/saved"
)

const (
	maxSize   = 512 << 20
	maxRecord = 32 << 20 // any field of the profile but a string
)

var errMalformed = errors.New("a field is malformed")

// content is a profile.proto that can be read many times. Its parts refer to each other in any
// order, and memory must not follow its size.
type content struct{ packed spool.Spool }

func (c *content) fill(r io.Reader) error {
	packer := s2.NewWriter(&c.packed, s2.WriterConcurrency(1), s2.WriterBlockSize(64<<10))
	size, err := io.Copy(struct{ io.Writer }{packer}, io.LimitReader(r, maxSize+1))
	if size > maxSize {
		return fmt.Errorf("it is larger than %d MiB unzipped", maxSize>>20)
	}
	if err := packer.Close(); err != nil {
		return err
	}
	return notWhole(err)
}

func notWhole(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("not a whole pprof profile: %w", err)
}

// A field is a number, or bytes that are valid until the next field is read.
type field struct {
	tag     int
	number  uint64
	data    []byte
	isBytes bool
}

// A stream gives the fields of the profile itself.
type stream struct {
	in     *bufio.Reader
	unread int // of the current field's bytes
	long   []byte
}

// each visits every field. In place of its bytes a field has their number; visit may read them from the stream.
func (c *content) each(visit func(field, *stream) error) error {
	s := &stream{in: bufio.NewReaderSize(s2.NewReader(c.packed.Reader(), s2.ReaderMaxBlockSize(64<<10)), 64<<10)}
	for {
		head, err := s.in.Peek(2 * binary.MaxVarintLen64)
		if len(head) == 0 && errors.Is(err, io.EOF) {
			return nil
		}
		f, size := consumeHead(head)
		if size < 0 || f.isBytes && f.number > maxSize {
			return errMalformed
		}
		_, _ = s.in.Discard(size) // it was peeked at
		if f.isBytes {
			s.unread = int(f.number)
		}
		if err := visit(f, s); err != nil {
			return err
		}
		if _, err := s.in.Discard(s.unread); err != nil {
			return io.ErrUnexpectedEOF
		}
		s.unread = 0
	}
}

// consumeHead reads a field up to its bytes, and returns a negative size for a malformed one.
func consumeHead(data []byte) (f field, size int) {
	tag, kind, tagSize := protowire.ConsumeTag(data)
	if tagSize < 0 {
		return f, tagSize
	}
	f.tag = int(tag)
	f.isBytes = kind == protowire.BytesType
	data = data[tagSize:]
	switch kind {
	case protowire.VarintType, protowire.BytesType:
		f.number, size = protowire.ConsumeVarint(data)
	case protowire.Fixed32Type, protowire.Fixed64Type: // the format has none, so it is an unknown field
		size = protowire.ConsumeFieldValue(tag, kind, data)
	default:
		size = -1
	}
	if size < 0 {
		return f, size
	}
	return f, tagSize + size
}

// bytes returns those of the current field.
func (s *stream) bytes() ([]byte, error) {
	if s.unread <= s.in.Size() {
		return s.in.Peek(s.unread)
	}
	if s.unread > maxRecord {
		return nil, fmt.Errorf("one of its entries is larger than %d MiB", maxRecord>>20)
	}
	if s.unread > cap(s.long) {
		s.long = make([]byte, s.unread)
	}
	data := s.long[:s.unread]
	s.unread = 0
	_, err := io.ReadFull(s.in, data)
	return data, err
}

// copyTo writes the current field's bytes, however many they are.
func (s *stream) copyTo(w io.Writer) error {
	for s.unread > 0 {
		data, err := s.in.Peek(min(s.unread, s.in.Size()))
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			return err
		}
		s.unread -= len(data)
		_, _ = s.in.Discard(len(data))
	}
	return nil
}

// message returns the bytes of a field that must have some.
func (s *stream) message(f field) ([]byte, error) {
	if !f.isBytes {
		return nil, errMalformed
	}
	return s.bytes()
}

// eachField visits the fields of a message.
func eachField(data []byte, visit func(field) error) error {
	for len(data) > 0 {
		f, size := consumeHead(data)
		if size < 0 || f.isBytes && f.number > uint64(len(data)-size) {
			return errMalformed
		}
		data = data[size:]
		if f.isBytes {
			f.data, data = data[:f.number], data[f.number:]
		}
		if err := visit(f); err != nil {
			return err
		}
	}
	return nil
}

// numbers are the fields of a message that has only numbers, by tag.
type numbers [saved.MappingHasInlines + 1]uint64

// read takes the fields up to a tag, and skips later ones as unknown.
func (n *numbers) read(data []byte, lastTag int) error {
	*n = numbers{}
	return eachField(data, func(f field) error {
		if f.tag > lastTag {
			return nil
		}
		if f.isBytes {
			return errMalformed
		}
		n[f.tag] = f.number
		return nil
	})
}

// eachNumber visits a repeated number, packed or not.
func (f field) eachNumber(visit func(uint64) error) error {
	if !f.isBytes {
		return visit(f.number)
	}
	for data := f.data; len(data) > 0; {
		value, size := protowire.ConsumeVarint(data)
		if size < 0 {
			return errMalformed
		}
		if err := visit(value); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}
