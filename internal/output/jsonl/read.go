package jsonl

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

const maxSampleSize = 256 << 20

// Recognize reports whether a file that starts so is meant to hold samples in JSON.
func Recognize(head []byte) bool {
	rest, isObject := bytes.CutPrefix(bytes.TrimLeft(head, "[ \t\r\n"), []byte("{"))
	return isObject && bytes.HasPrefix(bytes.TrimSpace(rest), []byte(`"`))
}

type sample struct {
	PID, TID      int
	Process, Name string
	Time          *uint64
	Value, Count  *int64
	Event, Unit   string
	Unchecked     bool
	Lost          uint64
	Warnings      []string
	End           stack.End
	Depth         *int
	Frames        *[]frame
}

type frame struct {
	PC, Offset             address
	Function, File, Module string
	Line, Column           int
	BuildID                string `json:"build_id"`
	Kind                   stack.Kind
	Via                    stack.Via
	Inlined, Guessed       bool
}

type address uint64

func (a *address) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 0, 64)
	*a = address(value)
	return err
}

// Options say which samples to read.
type Options struct {
	KeepTimes bool
	// InWindow is given the time of a sample and of the first. If it is set, every sample needs a time.
	InWindow func(at, first uint64) bool
}

type reader struct {
	Options
	profile     *profile.Profile
	builder     *profile.Builder
	modules     map[[2]string]*stack.Module
	frames      logical.Numbering[frame]
	locations   map[string]int32 // by the numbers of their frames
	first, last uint64
	started     bool
	untimed     bool
	total       int64
}

// Read reads what [Write] wrote, however it has been laid out since. Addresses become offsets in
// their modules.
func Read(in io.Reader, options Options) (*profile.Profile, error) {
	p := &profile.Profile{}
	r := reader{Options: options, profile: p, builder: profile.NewBuilder(p), modules: map[[2]string]*stack.Module{}, locations: map[string]int32{}}
	r.builder.KeepTimes = options.KeepTimes
	limited := &io.LimitedReader{R: in}
	decoder := json.NewDecoder(limited)
	for number := 1; ; number++ {
		var s sample
		limited.N = maxSampleSize
		err := decoder.Decode(&s)
		if err == nil {
			err = r.add(&s)
		}
		wrongType, isWrongType := errors.AsType[*json.UnmarshalTypeError](err)
		switch {
		case err == nil:
			continue
		case limited.N == 0:
			return nil, fmt.Errorf("sample %d is longer than %d MiB", number, maxSampleSize>>20)
		case isWrongType && wrongType.Field == "":
			return nil, fmt.Errorf("sample %d is a JSON %s; write one object for each sample, one after another, as jq -c '.[]' does", number, wrongType.Value)
		case isWrongType:
			return nil, fmt.Errorf("sample %d: its %q cannot be a JSON %s", number, wrongType.Field, wrongType.Value)
		case errors.Is(err, io.ErrUnexpectedEOF) && number > 1:
			p.Warn(fmt.Sprintf("the file is cut short within sample %d; showing those before it", number))
		case !errors.Is(err, io.EOF):
			return nil, fmt.Errorf("sample %d: %w", number, err)
		}
		if p.Duration = time.Duration(r.last - r.first); r.untimed {
			p.Timeline = nil
		}
		return p, nil
	}
}

func (r *reader) add(s *sample) error {
	p := r.profile
	count := *cmp.Or(s.Count, new(int64(1)))
	value := *cmp.Or(s.Value, &count)
	event := cmp.Or(s.Event, logical.PlainSamples)
	switch {
	case s.Frames == nil:
		return errors.New(`it has no "frames", so this is not truestack's .jsonl`)
	case s.Depth != nil && *s.Depth != len(*s.Frames):
		return fmt.Errorf("its depth is %d, but it has %d frames", *s.Depth, len(*s.Frames))
	case count < 0 || value < 0 || max(count, value) > math.MaxInt64-r.total:
		return errors.New("its value or count is negative, or they add up to more than 63 bits hold")
	case p.Event != "" && p.Event != event:
		return fmt.Errorf("its event is %q, but that of the first is %q", event, p.Event)
	case s.Time == nil && r.InWindow != nil:
		return errors.New("it has no time for --from and --to")
	}
	p.Unchecked = p.Unchecked || s.Unchecked
	p.Lost += s.Lost // files may have been joined
	for _, warning := range s.Warnings {
		p.Warn(warning)
	}
	if r.total += max(count, value); p.Event == "" {
		if p.Event, p.Unit = event, cmp.Or(s.Unit, "count"); logical.CountsSamples(p) {
			p.Period = value / max(count, 1)
		}
	}
	if r.untimed = r.untimed || s.Time == nil || count != 1; s.Time != nil {
		if !r.started {
			r.first, r.started = *s.Time, true
		}
		if r.last = max(r.last, *s.Time); r.InWindow != nil && !r.InWindow(*s.Time, r.first) {
			return nil
		}
	}
	r.builder.AddAt(*cmp.Or(s.Time, new(uint64)), profile.Sample{
		Thread: r.builder.Thread(profile.Thread{PID: s.PID, TID: s.TID, Name: s.Name, Process: s.Process}),
		Stack:  profile.StackID{Leaf: r.leafOf(*s.Frames), End: cmp.Or(s.End, stack.EndUnknown)}, Count: count, Value: value,
	})
	return nil
}

func (r *reader) leafOf(frames []frame) profile.NodeID {
	node := profile.NoNode
	for end := len(frames); end > 0; {
		start := end - 1
		for start > 0 && frames[start-1].Inlined && frames[start-1].PC == frames[start].PC && !frames[start].Guessed {
			start--
		}
		exact := start == 0 || frames[start].Via == stack.ViaRegisters || frames[start-1].Kind == stack.KindSignal
		node, end = r.builder.Node(node, r.location(frames[start:end], exact)), start
	}
	return node
}

// location takes the logical frames of one physical frame.
func (r *reader) location(frames []frame, exact bool) int32 {
	key := strconv.AppendBool(nil, exact)
	for _, f := range frames {
		key = strconv.AppendInt(append(key, ' '), int64(r.frames.Add(f)), 10)
	}
	index, ok := r.locations[string(key)]
	if ok {
		return index
	}
	f := &frames[0]
	l, addr := profile.Location{Location: stack.Location{Kind: f.Kind, Via: f.Via}}, f.PC
	if f.Guessed {
		l.Via = stack.ViaGuess
	} else if f.Via == stack.ViaGuess {
		l.Via = stack.ViaTable
	}
	if name := [2]string{f.Module, f.BuildID}; f.Module != "" {
		if r.modules[name] == nil {
			r.modules[name] = &stack.Module{Path: f.Module, BuildID: f.BuildID}
		}
		l.Module, addr = r.modules[name], f.Offset
	}
	if l.PC = stack.ReturnAddress(uint64(addr)); exact {
		l.PC = stack.ExactPC(uint64(addr))
	}
	for _, f := range frames {
		wrapper := f.Kind == stack.KindTrampoline
		if !wrapper {
			l.Kind = f.Kind
		}
		l.Symbols = append(l.Symbols, stack.Symbol{Function: f.Function, File: f.File, Line: f.Line, Column: f.Column, Wrapper: wrapper})
	}
	index = int32(len(r.profile.Locations))
	r.locations[string(key)], r.profile.Locations = index, append(r.profile.Locations, l)
	return index
}
