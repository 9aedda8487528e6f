// Package failure holds the kinds of error that a caller of the library can act on.
package failure

import (
	"errors"
	"io/fs"
)

// The kinds. The root package says what each means.
var (
	ErrPermission  = fs.ErrPermission
	ErrNoProcess   = errors.New("no such process")
	ErrFormat      = errors.New("unknown format")
	ErrWrongBinary = errors.New("wrong binary")
)

// Of makes an error match a kind, and leaves its words alone.
func Of(kind, err error) error { return marked{err, kind} }

// New is [errors.New] for an error of a kind.
func New(kind error, text string) error { return Of(kind, errors.New(text)) }

// IsBareRefusal reports whether an error is the system's own refusal, whose cause no layer has put in words yet.
func IsBareRefusal(err error) bool {
	_, isExplained := errors.AsType[marked](err)
	return errors.Is(err, fs.ErrPermission) && !isExplained
}

type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }
