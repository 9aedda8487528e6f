// Package logfilter copies a log through, and names the frames that the sanitizers and glibc's
// backtrace left as a file and an offset. Everything else stays as it is, byte for byte.
package logfilter

import (
	"bytes"

	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/symbols/source"
)

// A Filter rewrites the lines of one log, in order.
type Filter struct {
	// Other, if set, is shown the text of every line. It may return a place in that, and what to
	// insert there: the line is then written once for each insertion.
	Other func(text []byte) (at int, insertions []string)

	modules modules
	shifts  map[traceKey]int // how many frames have been added to a numbered trace so far
	// The frame after a signal handler's is that of the interrupted instruction, not of a call.
	afterSignal bool
}

// New returns a filter. The program, which may be nil, is used for the frames that belong to it.
func New(files *symbols.Files, program *symbols.Table) *Filter {
	return &Filter{modules: modules{files: files, program: program, found: map[moduleKey]*symbols.Table{}}, shifts: map[traceKey]int{}}
}

// AppendLine appends a line, or the lines that it expands to.
func (f *Filter) AppendLine(out, raw []byte) []byte {
	const longestFrame = 1 << 16
	hasAddress := bytes.Contains(raw, []byte("0x"))
	if len(raw) > longestFrame || !hasAddress && f.Other == nil {
		return append(out, raw...)
	}
	l := newLine(raw)
	if f.Other != nil {
		if at, insertions := f.Other(l.text); len(insertions) > 0 {
			for i := range insertions {
				insertions[i] = string(l.text[at-1:at]) + insertions[i]
			}
			return l.appendReplaced(out, at-1, at, insertions...)
		} else if !hasAddress {
			return append(out, raw...)
		}
	}
	if result, ok := f.sanitizerFrame(out, l); ok {
		return result
	}
	if result, ok := f.glibcFrame(out, l); ok {
		return result
	}
	return append(out, raw...)
}

// A name is a frame, as the sanitizers write it.
type name struct{ function, position string }

// namesAt returns the frames at addr, or nil if its function has no name.
func namesAt(table *symbols.Table, addr uint64) (names []name) {
	if table == nil {
		return nil
	}
	answered := table.Visit(addr, func(frames []source.Frame) {
		var found []name
		for _, f := range frames {
			if f.Function.Linkage == "" {
				continue
			}
			n := name{function: string(source.AppendText(nil, f.Function.Signature()))}
			if f.File != "" {
				n.position = string(source.AppendPosition(nil, f.Position))
			}
			found = append(found, n)
		}
		names = found
	})
	if !answered {
		return nil
	}
	return names
}
