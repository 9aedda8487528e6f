// Package jsonl reads one JSON object for each sample.
package jsonl

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Recognize reports whether a file that starts so is meant to hold samples in JSON.
func Recognize(head []byte) bool {
	rest, isObject := bytes.CutPrefix(bytes.TrimLeft(head, "[ \t\r\n"), []byte("{"))
	return isObject && bytes.HasPrefix(bytes.TrimSpace(rest), []byte(`"`))
}

type sample struct {
	thread       profile.Thread
	time         *uint64
	value, count *int64
	event, unit  string
	unchecked    bool
	start, every int64
	startTime    *uint64
	lost         uint64
	selected     bool
	end          stack.End
	depth        *int
	frames       int
	hasFrames    bool
	labels       map[string]string
}

func (s *sample) labelSet() labels.Set {
	var pairs []labels.Pair
	for key, value := range s.labels {
		pairs = append(pairs, labels.Pair{Key: key, Value: value})
	}
	return labels.Of(pairs)
}

type reader struct {
	in          *scanner
	profile     *profile.Profile
	builder     *profile.Builder
	stacks      stackReader
	sample      sample
	first, last uint64
	started     bool
	startTime   *uint64 // nil if the file does not give it
	total       int64
}

// Read reads what truestack wrote, however it has been laid out since. Addresses become offsets in
// their modules.
func Read(in io.Reader, timing profile.Timing) (*profile.Profile, error) {
	p := &profile.Profile{}
	r := reader{in: newScanner(in), profile: p, builder: profile.NewBuilder(p), stacks: newStackReader(p)}
	r.builder.Timing = timing
	for number := 1; ; number++ {
		r.sample = sample{}
		err := r.in.object(r.readField)
		if err == nil {
			err = r.add(&r.sample)
		}
		switch {
		case err == nil:
			continue
		case errors.Is(err, io.ErrUnexpectedEOF) && number > 1:
			p.Warn(fmt.Sprintf("the file is cut short within sample %d; showing those before it", number))
		case !errors.Is(err, io.EOF):
			return nil, fmt.Errorf("sample %d: %w", number, err)
		}
		p.Duration = time.Duration(r.last - r.first)
		p.StartTime = *cmp.Or(r.startTime, &r.first)
		return p, nil
	}
}

func (r *reader) readField(key string) error {
	s := &r.sample
	var to any
	switch strings.ToLower(key) {
	case "frames":
		return r.readFrames()
	case "warnings":
		return r.readWarnings()
	case "pid":
		to = &s.thread.PID
	case "tid":
		to = &s.thread.TID
	case "process":
		to = &s.thread.Process
	case "name":
		to = &s.thread.Name
	case "time":
		to = &s.time
	case "value":
		to = &s.value
	case "count":
		to = &s.count
	case "event":
		to = &s.event
	case "unit":
		to = &s.unit
	case "unchecked":
		to = &s.unchecked
	case "start_ns":
		to = &s.start
	case "start_time":
		to = &s.startTime
	case "every":
		to = &s.every
	case "ppid":
		to = &s.thread.Parent
	case "command":
		to = &s.thread.Command
	case "lost":
		to = &s.lost
	case "selected":
		to = &s.selected
	case "end":
		to = &s.end
	case "labels":
		to = &s.labels
	case "depth":
		to = &s.depth
	default:
		to = &ignored{}
	}
	return r.in.value(key, to)
}

func (r *reader) readWarnings() error {
	_, err := r.in.list("warnings", func() error {
		var warning string
		if err := r.in.value("warnings", &warning); err != nil {
			return err
		}
		r.profile.Warn(warning)
		return nil
	})
	return err
}

func (r *reader) readFrames() (err error) {
	s := &r.sample
	s.frames = 0
	r.stacks.start()
	var f frame
	s.hasFrames, err = r.in.list("frames", func() error {
		s.frames++
		if s.frames > profile.MaxFrames {
			return profile.ErrTooDeep
		}
		f = frame{}
		if err := r.in.value("frames", &f); err != nil {
			return err
		}
		return r.stacks.add(&f)
	})
	return err
}

func (r *reader) noteTime(at uint64) {
	if !r.started {
		r.first = at
		r.started = true
	}
	r.first = min(r.first, at)
	r.last = max(r.last, at)
}

var errNoFrames = errors.New(`it has no "frames", so this is not truestack's .jsonl`)

func (r *reader) add(s *sample) error {
	p := r.profile
	count := *cmp.Or(s.count, new(int64(1)))
	value := *cmp.Or(s.value, &count)
	event := cmp.Or(s.event, profile.PlainSamples)
	switch {
	case !s.hasFrames && len(p.Samples) == 0:
		return failure.Of(failure.ErrFormat, errNoFrames)
	case !s.hasFrames:
		return errNoFrames
	case s.depth != nil && *s.depth != s.frames:
		return fmt.Errorf("its depth is %d, but it has %d frames", *s.depth, s.frames)
	case count < 0 || value < 0 || max(count, value) > math.MaxInt64-r.total:
		return errors.New("its value or count is negative, or they add up to more than 63 bits hold")
	case p.Event != "" && p.Event != event:
		return fmt.Errorf("its event is %q, but that of the first is %q", event, p.Event)
	}
	p.Unchecked = p.Unchecked || s.unchecked
	p.Selected = p.Selected || s.selected
	p.Lost += s.lost // files may have been joined
	if s.start != 0 && p.Start.IsZero() {
		p.Start = time.Unix(0, s.start)
		r.startTime = s.startTime
	}
	r.total += max(count, value)
	if p.Event == "" {
		p.Event = event
		p.Unit = cmp.Or(s.unit, "count")
		p.Every = max(s.every, 0)
		if p.CountsSamples() {
			p.Period = value / max(count, 1)
		}
	}
	if s.time != nil {
		r.noteTime(*s.time)
	}
	if s.time == nil || count < 1 || count > math.MaxInt32 {
		r.builder.Timing = profile.Untimed
		p.Timeline = nil
	}
	id := profile.StackID{Leaf: r.builder.Path(r.stacks.finish()), End: cmp.Or(s.end, stack.EndUnknown)}
	r.builder.AddAt(*cmp.Or(s.time, new(uint64)), profile.Sample{Thread: r.builder.Thread(s.thread), Stack: id, Labels: s.labelSet(), Count: count, Value: value})
	return nil
}
