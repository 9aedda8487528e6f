// Package folded reads one line for each distinct stack, as flame graph tools write them.
package folded

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/hashindex"
	"github.com/truestack-dev/truestack/stack"
)

var endsInCount = regexp.MustCompile(`(?m)\S[ \t]+[-+]?\d[\d.,e]*[ \t]*(\r|$)`)

// Recognize reports whether a file that starts so is meant to hold folded stacks.
func Recognize(head []byte) bool {
	oneDeepStack := bytes.IndexByte(head, '\n') < 0 && bytes.Count(head, []byte(";")) > 100
	return bytes.IndexByte(head, 0) < 0 && (oneDeepStack || endsInCount.Match(head))
}

type reader struct {
	profile   *profile.Profile
	builder   *profile.Builder
	thread    int32
	locations hashindex.Index
	path      []int32
	total     int64
}

// Read reads folded stacks from any tool. Our own marks become fields again.
func Read(in io.Reader) (*profile.Profile, error) {
	p := &profile.Profile{Event: profile.PlainSamples, Unit: "count", Period: 1, Unchecked: true}
	r := reader{profile: p, builder: profile.NewBuilder(p)}
	r.thread = r.builder.Thread(profile.Thread{})
	lines := lineReader{in: bufio.NewReaderSize(in, 256<<10)}
	for {
		line, err := lines.next()
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if err := r.add(bytes.Trim(line, " \t")); err != nil {
			return nil, fmt.Errorf("line %d: %w", lines.number, err)
		}
		if err != nil {
			return p, nil
		}
	}
}

func (r *reader) add(line []byte) error {
	if len(line) == 0 || string(line) == "#" || bytes.HasPrefix(line, []byte("# ")) {
		return nil
	}
	const shown = 40
	split := bytes.LastIndexAny(line, " \t") + 1
	last := string(line[split:min(len(line), split+shown)])
	count, err := strconv.ParseInt(last, 10, 64)
	if err != nil || count < 0 || len(line) > split+shown {
		err := fmt.Errorf("it ends in %q and not in a whole number; a folded stack looks like \"main;run;leaf 12\"", last)
		if len(r.profile.Samples) == 0 { // some later line has only looked like one
			return failure.Of(failure.ErrFormat, err)
		}
		return err
	}
	if count > math.MaxInt64-r.total {
		return errors.New("the counts add up to more than 63 bits hold")
	}
	r.total += count
	text := bytes.TrimRight(line[:split], " \t")
	if bytes.Count(text, []byte(";")) >= profile.MaxFrames {
		return profile.ErrTooDeep
	}
	r.builder.Add(profile.Sample{Thread: r.thread, Stack: r.stackOf(text), Count: count, Value: count})
	return nil
}

func (r *reader) stackOf(text []byte) profile.StackID {
	id := profile.StackID{Leaf: profile.NoNode, End: stack.EndComplete}
	if len(text) == 0 || string(text) == marks.NoFrames {
		return id
	}
	if root, rest, more := cutName(text); bytes.HasPrefix(root, []byte("[")) {
		if end, ok := marks.ParseTruncated(string(root)); ok {
			id.End = end
			text = rest
			if !more {
				return id
			}
		}
	}
	r.path = r.path[:0]
	var caller []byte
	var step stack.Location
	hasCaller := false
	for name := range bytes.SplitSeq(text, []byte{';'}) {
		switch {
		case hasCaller && string(name) == marks.Guessed:
			step.Via = stack.ViaGuess
		case hasCaller && string(name) == marks.Async:
			step.Async = true
		default:
			if hasCaller {
				r.path = append(r.path, r.location(caller, step))
			}
			caller, hasCaller = name, true
			step = stack.Location{Via: marks.ViaUnstated}
		}
	}
	r.path = append(r.path, r.location(caller, step))
	slices.Reverse(r.path)
	id.Leaf = r.builder.Path(r.path)
	return id
}

func cutName(text []byte) (name, rest []byte, more bool) { return bytes.Cut(text, []byte{';'}) }

// location takes the marks of the step from its callee.
func (r *reader) location(name []byte, step stack.Location) int32 {
	hash := hashindex.OfBytes(name)
	if index, found := r.locations.Find(hash, func(i int32) bool {
		l := &r.profile.Locations[i]
		return l.Via == step.Via && l.Async == step.Async && l.Symbols[0].Function == string(name)
	}); found {
		return index
	}
	l := profile.Location{Location: step, Symbols: []stack.Symbol{{Function: string(name)}}}
	switch {
	case bytes.HasSuffix(name, []byte("_[k]")):
		l.Kind = stack.KindKernel
	case bytes.HasSuffix(name, []byte("_[j]")):
		l.Kind = stack.KindJIT
	}
	r.profile.Locations = append(r.profile.Locations, l)
	return r.locations.Add(hash)
}
