package protocol

import (
	"bytes"
	"errors"
	"io"

	"github.com/truestack-dev/truestack/internal/symbols"
)

// A Describer appends the frames at an address, as [AppendText] and [AppendJSON] do.
type Describer func(out []byte, table *symbols.Table, addr uint64) []byte

// A Stream says what to do with the input of "truestack symbolize".
type Stream struct {
	Table    *symbols.Table // nil if no program was named
	Describe Describer
	Filter   Answer // for each line of a log
	Warn     func(error)
}

// AnswerListOrLog lets the first line that is not blank say whether the input is a list of addresses.
// In a log, a line that happens to be a hex number must stay as it is.
func AnswerListOrLog(in io.Reader, out io.Writer, stream Stream) error {
	s := &listOrLog{Stream: stream}
	err := converse(in, out, s.line, copyThrough)
	if err == nil && len(s.blanks) > 0 {
		_, err = out.Write(s.blanks)
	}
	return err
}

type listOrLog struct {
	Stream
	decided, isList bool
	blanks          []byte // held back until it is known whether they belong to a log
}

func (s *listOrLog) line(r *replies, line []byte) {
	if s.decided && !s.isList {
		r.add(s.Filter, line)
		return
	}
	text := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	addr, isAddress := ParseHex(text)
	if !s.decided {
		if len(text) == 0 && len(s.blanks)+len(line) < longestLine {
			s.blanks = append(s.blanks, line...)
			return
		}
		s.decided = true
		s.isList = isAddress && s.Table != nil
		if !s.isList {
			copyThrough(r, s.blanks)
		}
		s.blanks = nil
		if s.Table == nil && isAddress && bytes.HasPrefix(text, []byte("0x")) {
			s.Warn(errors.New("reading the input as a log; to look up addresses, name their program with -e FILE"))
		}
	}
	switch {
	case s.isList && isAddress:
		r.lookUp(s.Table, addr, s.Describe)
	case !s.isList || len(text) > 0:
		r.add(s.Filter, line)
	}
}

func copyThrough(r *replies, text []byte) {
	r.add(func(out, text []byte) []byte { return append(out, text...) }, text)
}
