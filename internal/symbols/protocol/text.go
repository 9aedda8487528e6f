package protocol

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/symbols/source"
)

// A textWriter writes the LLVM and GNU styles.
type textWriter struct{ *config }

const unknown = "??"

func appendOrUnknown(out []byte, text string) []byte {
	if text == "" {
		return append(out, unknown...)
	}
	return source.AppendText(out, text)
}

func (w textWriter) header(out []byte, r *request) []byte {
	switch {
	case !w.addresses:
		return out
	case w.style == styleBinutils:
		digits := 16
		if r.table != nil {
			digits = 2 * r.table.File().WordSize
		}
		out = fmt.Appendf(out, "0x%0*x", digits, r.addr)
	case !r.hasAddress:
		return out
	default:
		out = strconv.AppendUint(append(out, "0x"...), r.addr, 16)
	}
	if w.pretty {
		return append(out, ": "...)
	}
	return append(out, '\n')
}

func (w textWriter) footer(out []byte) []byte {
	if w.style == styleLLVM {
		return append(out, '\n')
	}
	return out
}

func (w textWriter) code(out []byte, r request, frames []source.Frame) []byte {
	out = w.header(out, &r)
	found := frames[0].Function != unknownFrames[0].Function
	for i := range frames {
		f := &frames[i]
		if i > 0 && w.pretty && (w.names != namesNone || w.style == styleBinutils) {
			out = append(out, " (inlined by) "...)
		}
		if w.names != namesNone {
			out = appendOrUnknown(out, w.functionName(f.Function))
			switch {
			case !w.pretty:
				out = append(out, '\n')
			case !found && w.style == styleBinutils:
				out = append(out, ' ')
			default:
				out = append(out, " at "...)
			}
		}
		if w.verbose {
			out = w.verbosePosition(out, f)
		} else {
			out = w.position(out, f.Position, found)
		}
		if w.contextLines > 0 {
			out = append(out, sourceContext(f.Position, w.contextLines)...)
		}
	}
	return w.footer(out)
}

func (w textWriter) position(out []byte, p dwarf.Position, found bool) []byte {
	out = append(appendOrUnknown(out, w.fileName(p.File)), ':')
	// perf takes "??:0" for the end of the reply, so a frame with a name must not have it.
	if w.style == styleBinutils && found && p.Line == 0 {
		return append(out, "?\n"...)
	}
	out = strconv.AppendUint(out, uint64(p.Line), 10)
	if w.style == styleLLVM {
		out = strconv.AppendUint(append(out, ':'), uint64(p.Column), 10)
	} else if p.Discriminator != 0 {
		out = append(strconv.AppendUint(append(out, " (discriminator "...), uint64(p.Discriminator), 10), ')')
	}
	return append(out, '\n')
}

func (w textWriter) verbosePosition(out []byte, f *source.Frame) []byte {
	out = appendOrUnknown(append(out, "  Filename: "...), w.fileName(f.File))
	if f.Function.StartLine != 0 {
		out = source.AppendText(append(out, "\n  Function start filename: "...), w.fileName(f.Function.StartFile()))
		out = fmt.Appendf(out, "\n  Function start line: %d", f.Function.StartLine)
	}
	if f.Start != 0 {
		out = fmt.Appendf(out, "\n  Function start address: %#x", f.Start)
	}
	out = fmt.Appendf(out, "\n  Line: %d\n  Column: %d\n", f.Line, f.Column)
	if f.Discriminator != 0 {
		out = fmt.Appendf(out, "  Discriminator: %d\n", f.Discriminator)
	}
	return out
}

func (w textWriter) data(out []byte, r request, g symbols.Global) []byte {
	out = fmt.Appendf(appendOrUnknown(w.header(out, &r), g.Linkage), "\n%d %d\n", g.Start, g.Size)
	if g.Declared.File == "" {
		return w.footer(append(out, "??:?\n"...))
	}
	return w.footer(fmt.Appendf(source.AppendText(out, w.fileName(g.Declared.File)), ":%d\n", g.Declared.Line))
}

func (w textWriter) frame(out []byte, r request, locals []dwarf.Local) []byte {
	out = w.header(out, &r)
	if len(locals) == 0 {
		out = append(out, unknown+"\n"...)
	}
	for _, l := range locals {
		out = append(appendOrUnknown(out, l.Function), '\n')
		out = append(appendOrUnknown(out, l.Name), '\n')
		out = fmt.Appendf(appendOrUnknown(out, w.fileName(l.Declared.File)), ":%d\n%s %s %s\n", l.Declared.Line,
			cmp.Or(optional("%d", l.FrameOffset), unknown), cmp.Or(optional("%d", l.Size), unknown), cmp.Or(optional("%d", l.TagOffset), unknown))
	}
	return w.footer(out)
}

func optional[T any](format string, number *T) string {
	if number == nil {
		return ""
	}
	return fmt.Sprintf(format, *number)
}

// sourceContext returns count numbered lines around a position, or "".
func sourceContext(p dwarf.Position, count int) string {
	file, err := mapped.Open(p.File)
	if err != nil {
		return ""
	}
	defer file.Close()
	first := max(1, int(p.Line)-count/2)
	width := len(strconv.Itoa(first + count - 1))
	var out []byte
	_ = mapped.Guard(func() {
		number := 0
		for line := range bytes.Lines(file.Data) {
			number++
			if number < first {
				continue
			} else if number >= first+count || p.Line == 0 {
				break
			}
			mark := ' '
			if number == int(p.Line) {
				mark = '>'
			}
			out = fmt.Appendf(out, "%*d %c: %s\n", width, number, mark, bytes.TrimRight(line, "\r\n"))
		}
	})
	return string(out)
}
