package threads

import (
	"io"
	"strconv"

	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/labels"
)

// A Sample is a thread at an event, or the sum of several with one stack.
type Sample struct {
	dumped.Thread
	PID          int
	Process      string
	Timed        bool
	Time         uint64
	Count, Value int64
	Event, Unit  string
	Unchecked    bool
	Start        int64  // of the recording, in nanoseconds since 1970
	StartTime    uint64 // the same on the clock of Time
	Every        int64
	Parent       int
	Command      string
	Lost         uint64
	Selected     bool
	Warnings     []string
	Labels       labels.Set
}

// A SampleWriter writes each sample as one line of JSON.
type SampleWriter struct{ e jsonEncoder }

// NewSampleWriter returns a writer that keeps its first error for Flush.
func NewSampleWriter(w io.Writer) *SampleWriter { return &SampleWriter{newJSONEncoder(w, "")} }

// Write writes a thread as a dump has it, with further fields.
func (w *SampleWriter) Write(s *Sample) {
	e := &w.e
	e.open()
	e.number("pid", int64(s.PID))
	e.text("process", s.Process)
	e.number("ppid", int64(s.Parent))
	e.text("command", s.Command)
	if s.Timed {
		e.key("time")
		e.buf = strconv.AppendUint(e.buf, s.Time, 10)
	}
	e.anyNumber("value", s.Value)
	if s.Count != 1 {
		e.anyNumber("count", s.Count)
	}
	e.text("event", s.Event)
	e.text("unit", s.Unit)
	e.flag("unchecked", s.Unchecked)
	e.number("start_ns", s.Start)
	if s.Timed && s.Start != 0 {
		e.key("start_time")
		e.buf = strconv.AppendUint(e.buf, s.StartTime, 10)
	}
	e.number("every", s.Every)
	e.number("lost", int64(s.Lost))
	e.flag("selected", s.Selected)
	if len(s.Warnings) > 0 {
		e.array("warnings", "", len(s.Warnings), func(i int) { e.quote(s.Warnings[i]) })
	}
	e.labels(s.Labels)
	e.threadFields(&s.Thread)
	e.close()
	e.buf = append(e.buf, '\n')
	e.drain()
}

func (e *jsonEncoder) labels(set labels.Set) {
	if set.IsEmpty() {
		return
	}
	e.key("labels")
	e.open()
	separator := ""
	for key, value := range set.All() {
		e.buf = append(e.buf, separator...)
		e.quote(key)
		e.buf = append(e.buf, ": "...)
		e.quote(value)
		separator = ", "
	}
	e.close()
}

// Flush writes what is left.
func (w *SampleWriter) Flush() error { return w.e.out.Flush() }
