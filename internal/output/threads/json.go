package threads

import (
	"bufio"
	"encoding/json"
	"io"
	"strconv"

	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/stack"
)

// WriteJSON writes the process as one object, with a line for each frame.
func WriteJSON(w io.Writer, p *dumped.Process) error {
	e := newJSONEncoder(w, "\n    ")
	e.open()
	e.number("pid", int64(p.PID))
	e.text("name", p.Name)
	e.text("signal", p.Signal)
	if len(p.Notes) > 0 {
		e.array("notes", "\n  ", len(p.Notes), func(i int) { e.quote(p.Notes[i]) })
	}
	e.number("samples", int64(p.Samples))
	if len(p.Deadlocks) > 0 {
		e.deadlocks(p.Deadlocks)
	}
	e.array("threads", "\n  ", len(p.Threads), func(i int) { e.thread(&p.Threads[i]) })
	if len(p.Goroutines) > 0 {
		e.array("goroutines", "\n  ", len(p.Goroutines), func(i int) { e.task(&p.Goroutines[i]) })
	}
	if len(p.Tasks) > 0 {
		e.array("tasks", "\n  ", len(p.Tasks), func(i int) { e.task(&p.Tasks[i]) })
	}
	e.close()
	e.buf = append(e.buf, '\n')
	e.drain()
	return e.out.Flush()
}

// A jsonEncoder streams, since a stack overflow makes tens of megabytes of JSON. Its writer keeps
// the first error for Flush.
type jsonEncoder struct {
	out         *bufio.Writer
	buf         []byte
	hasFields   bool
	beforeFrame string
	quoted      map[string][]byte // the same few names and paths recur in every frame
}

const maxQuoted = 1 << 16

func newJSONEncoder(w io.Writer, beforeFrame string) jsonEncoder {
	return jsonEncoder{out: bufio.NewWriterSize(w, 64<<10), beforeFrame: beforeFrame, quoted: map[string][]byte{}}
}

func (e *jsonEncoder) thread(t *dumped.Thread) {
	e.open()
	e.threadFields(t)
	e.close()
}

func (e *jsonEncoder) threadFields(t *dumped.Thread) {
	e.anyNumber("tid", int64(t.ID))
	e.text("name", t.Name)
	e.text("state", t.State)
	e.text("signal", t.Signal)
	e.fault(t)
	e.wait(t)
	e.stack(t)
}

func (e *jsonEncoder) task(g *dumped.Thread) {
	e.open()
	e.key("id")
	e.buf = strconv.AppendUint(e.buf, uint64(g.ID), 10)
	e.text("name", g.Name)
	e.text("state", g.State)
	e.number("wait_ns", int64(g.Wait))
	e.number("tid", int64(g.Carrier))
	if g.Creator != nil {
		e.key("created_by")
		e.open()
		e.place(g.Creator)
		e.close()
	}
	e.wait(g)
	e.stack(g)
	e.close()
}

func (e *jsonEncoder) stack(t *dumped.Thread) {
	s := t.Stack
	e.text("end", s.End.String())
	e.anyNumber("depth", int64(s.Depth()))
	e.array("frames", e.beforeFrame, s.Depth(), func(i int) {
		f := &s.Frames[i]
		e.open()
		e.place(f)
		e.text("kind", f.Kind.String())
		e.text("exception", t.Exception(f))
		e.text("via", f.Via.String())
		e.flag("inlined", f.Inlined)
		e.flag("guessed", f.Guessed)
		e.flag("glue", f.Glue)
		e.flag("hidden", f.Hidden)
		e.flag("async", f.Async)
		e.flag("tail_call", f.TailCall)
		e.flag("lost_tail_calls", f.LostTailCalls)
		e.close()
	})
}

func (e *jsonEncoder) place(f *stack.Frame) {
	e.address("pc", f.PC.Addr())
	e.text("function", f.Function)
	e.text("file", f.File)
	e.number("line", int64(f.Line))
	e.number("column", int64(f.Column))
	if f.Generated != nil {
		e.key("generated")
		e.open()
		e.text("file", f.Generated.File)
		e.number("line", int64(f.Generated.Line))
		e.number("column", int64(f.Generated.Column))
		e.close()
	}
	if f.Module != nil {
		e.text("module", f.Module.Path)
		e.text("build_id", f.Module.BuildID)
		e.address("offset", f.Offset())
	}
}

func (e *jsonEncoder) open()  { e.buf, e.hasFields = append(e.buf, '{'), false }
func (e *jsonEncoder) close() { e.buf, e.hasFields = append(e.buf, '}'), true }

func (e *jsonEncoder) key(key string) {
	if e.hasFields {
		e.buf = append(e.buf, ", "...)
	}
	e.buf, e.hasFields = append(append(append(e.buf, '"'), key...), `": `...), true
}

func (e *jsonEncoder) array(key, indent string, length int, element func(int)) {
	e.key(key)
	e.buf = append(e.buf, '[')
	for i := range length {
		if i > 0 {
			e.buf = append(e.buf, ',')
		}
		e.buf = append(e.buf, indent...)
		element(i)
		e.drain()
	}
	e.buf = append(e.buf, ']')
}

func (e *jsonEncoder) drain() {
	_, _ = e.out.Write(e.buf)
	e.buf = e.buf[:0]
}

func (e *jsonEncoder) address(key string, value uint64) {
	e.key(key)
	e.buf = append(strconv.AppendUint(append(e.buf, `"0x`...), value, 16), '"')
}

func (e *jsonEncoder) anyNumber(key string, value int64) {
	e.key(key)
	e.buf = strconv.AppendInt(e.buf, value, 10)
}

// number leaves out a zero.
func (e *jsonEncoder) number(key string, value int64) {
	if value != 0 {
		e.anyNumber(key, value)
	}
}

func (e *jsonEncoder) flag(key string, value bool) {
	if value {
		e.key(key)
		e.buf = append(e.buf, "true"...)
	}
}

func (e *jsonEncoder) text(key, value string) {
	if value != "" {
		e.key(key)
		e.quote(value)
	}
}

func (e *jsonEncoder) quote(value string) {
	quoted, ok := e.quoted[value]
	if !ok {
		quoted, _ = json.Marshal(terminal.ValidText(value)) // a string always encodes
		if len(e.quoted) == maxQuoted {
			clear(e.quoted)
		}
		e.quoted[value] = quoted
	}
	e.buf = append(e.buf, quoted...)
}
