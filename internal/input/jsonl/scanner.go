package jsonl

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	maxSampleSize = 256 << 20
	maxValueSize  = 16 << 20 // of a frame, or of any other field
)

var (
	errLongSample = fmt.Errorf("it is longer than %d MiB", maxSampleSize>>20)
	errLongValue  = fmt.Errorf("one of its frames or other fields is longer than %d MiB", maxValueSize>>20)
)

// A scanner takes objects apart a value at a time, since a decoder holds all of what it decodes.
type scanner struct {
	decoder     *json.Decoder
	in          io.Reader
	read        int64 // from in
	valueStart  int64
	objectStart int64
}

func newScanner(in io.Reader) *scanner {
	s := &scanner{in: in}
	s.decoder = json.NewDecoder(s)
	return s
}

// Read feeds the decoder, which asks only when the value at hand goes on.
func (s *scanner) Read(buffer []byte) (int, error) {
	const piece = 64 << 10
	switch {
	case s.read-s.valueStart > maxValueSize:
		return 0, errLongValue
	case s.read-s.objectStart > maxSampleSize:
		return 0, errLongSample
	}
	n, err := s.in.Read(buffer[:min(len(buffer), piece)])
	s.read += int64(n)
	return n, err
}

func (s *scanner) token() (json.Token, error) {
	s.valueStart = s.decoder.InputOffset()
	return s.decoder.Token()
}

// object calls readField at the value of each field. It returns io.EOF only if no object has begun.
func (s *scanner) object(readField func(key string) error) error {
	s.objectStart = s.decoder.InputOffset()
	opening, err := s.token()
	if err != nil {
		return err
	}
	if opening != json.Delim('{') {
		return fmt.Errorf("it is a JSON %s; write one object for each sample, one after another, as jq -c '.[]' does", kindOf(opening))
	}
	for err == nil {
		var next json.Token
		next, err = s.token()
		if next == json.Delim('}') {
			return nil
		}
		if key, ok := next.(string); ok {
			err = readField(key)
		}
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// list calls readItem at each item of a field, and reports whether that was not null.
func (s *scanner) list(key string, readItem func() error) (bool, error) {
	opening, err := s.token()
	if err != nil || opening == nil {
		return false, err
	}
	if opening != json.Delim('[') {
		return false, wrongType(key, kindOf(opening))
	}
	for s.decoder.More() {
		if err := readItem(); err != nil {
			return false, err
		}
	}
	_, err = s.token()
	return true, err
}

func (s *scanner) value(key string, to any) error {
	s.valueStart = s.decoder.InputOffset()
	err := s.decoder.Decode(to)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return wrongType(cmp.Or(wrong.Field, key), wrong.Value)
	}
	return err
}

// ignored takes any value.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

func wrongType(key, kind string) error { return fmt.Errorf("its %q cannot be a JSON %s", key, kind) }

func kindOf(opening json.Token) string {
	switch opening.(type) {
	case json.Delim:
		if opening == json.Delim('[') {
			return "array"
		}
		return "object"
	case string:
		return "string"
	case float64:
		return "number"
	case bool:
		return "bool"
	}
	return "null"
}
