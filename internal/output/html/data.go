package html

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// An encoder numbers things in an order that saving a profile keeps, so that the saved one gives
// the same page. A site, which is a line of a function, has its frame's number.
type encoder struct {
	profile  *profile.Profile
	filter   stack.Filter
	hasTimes bool
	stacks   *logical.Stacks
	strings  logical.Numbering[string]
	threads  logical.Numbering[profile.Thread]
	causes   logical.Numbering[string]
	markers  logical.Numbering[marker] // their functions and sites follow the real ones
	shown    []bool                    // by frame
	nodes    int                       // how many sites the stacks list
}

// writeData writes JSON with no "<" in it, so that no name can end the script element.
func writeData(out *bufio.Writer, p *profile.Profile, filter stack.Filter) error {
	e := &encoder{profile: p.WithBoundedTimes(), filter: filter, hasTimes: p.HasTimes(), stacks: logical.New(p, filter)}
	e.shown = make([]bool, e.stacks.FrameCount())
	order := callerOrder(p)

	_, _ = out.WriteString(`{"stacks":`)
	writeBytes(out, func(w io.Writer) { e.writeStacks(w, order) })
	_, _ = out.WriteString(",\n\"times\":")
	writeBytes(out, func(w io.Writer) { e.writeTimes(w, order) })
	_, _ = out.WriteString(",\n\"sites\":[")
	functions := e.writeSites(out)
	_, _ = out.WriteString("],\n\"functions\":[")
	e.writeFunctions(out, functions)
	_, _ = out.WriteString("],\n\"strings\":[")
	for i, s := range e.strings.Values {
		writeString(out, i == 0, s)
	}
	_, _ = out.WriteString("],\n\"sources\":")
	err := json.NewEncoder(out).Encode(e.sources())
	_, _ = out.WriteString(`,"about":`)
	return cmp.Or(err, json.NewEncoder(out).Encode(e.about()), out.WriteByte('}'))
}

func writeBytes(out *bufio.Writer, fill func(io.Writer)) {
	_ = out.WriteByte('"')
	text := base64.NewEncoder(base64.StdEncoding, out)
	fill(text)
	_ = text.Close()
	_ = out.WriteByte('"')
}

// writeSites returns the functions that the sites refer to. It leaves out what the filter hid.
func (e *encoder) writeSites(out *bufio.Writer) (functions []int32) {
	numbers := make([]int32, e.stacks.FunctionCount()) // plus one
	for i, shown := range e.shown {
		if !shown {
			writeNumbers(out, i == 0, 0, 0)
			continue
		}
		function := e.stacks.Function(logical.FrameID(i))
		if numbers[function] == 0 {
			functions = append(functions, function)
			numbers[function] = int32(len(functions))
		}
		writeNumbers(out, i == 0, numbers[function]-1, e.stacks.Line(logical.FrameID(i)))
	}
	for i := range e.markers.Values {
		writeNumbers(out, len(e.shown)+i == 0, int32(len(functions)+i), 0)
	}
	return functions
}

func (e *encoder) writeFunctions(out *bufio.Writer, functions []int32) {
	for i, function := range functions {
		f := e.stacks.Describe(function)
		var inlined int32
		if f.Inlined {
			inlined = 1
		}
		writeString(out, i == 0, f.Name)
		writeNumbers(out, false, e.strings.Add(f.File), e.strings.Add(modulePath(f.Module)), e.strings.Add(f.Kind.String()), inlined, int32(f.Line))
	}
	for i, m := range e.markers.Values {
		writeString(out, len(functions)+i == 0, m.name)
		writeNumbers(out, false, e.strings.Add(""), e.strings.Add(""), e.strings.Add(m.kind), 0, 0)
	}
}

// terminal.Text leaves nothing else that JSON or a script element would act on.
var escapeJSON = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "<", `\u003c`)

func writeString(out *bufio.Writer, first bool, s string) {
	if !first {
		_ = out.WriteByte(',')
	}
	_ = out.WriteByte('"')
	_, _ = escapeJSON.WriteString(out, terminal.Text(s))
	_ = out.WriteByte('"')
}

func writeNumbers(out *bufio.Writer, first bool, numbers ...int32) {
	text := out.AvailableBuffer()
	for i, n := range numbers {
		if i > 0 || !first {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(n), 10)
	}
	_, _ = out.Write(text)
}

func modulePath(m *stack.Module) string {
	if m == nil {
		return ""
	}
	return m.Path
}
