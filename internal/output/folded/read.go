package folded

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

const maxLine = 64 << 20

var endsInCount = regexp.MustCompile(`(?m)\S[ \t]+[-+]?\d[\d.,e]*[ \t]*\r?$`)

// Recognize reports whether a file that starts so is meant to hold folded stacks.
func Recognize(head []byte) bool {
	oneDeepStack := bytes.IndexByte(head, '\n') < 0 && bytes.Count(head, []byte(";")) > 100
	return bytes.IndexByte(head, 0) < 0 && (oneDeepStack || endsInCount.Match(head))
}

type reader struct {
	profile   *profile.Profile
	builder   *profile.Builder
	locations map[frame]int32
	total     int64
}

type frame struct {
	name    string
	guessed bool
}

// Read reads folded stacks from any tool. The markers that [Write] adds become fields again.
func Read(r io.Reader) (*profile.Profile, error) {
	p := &profile.Profile{Event: logical.PlainSamples, Unit: "count", Period: 1, Unchecked: true}
	f := reader{profile: p, builder: profile.NewBuilder(p), locations: map[frame]int32{}}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	searched := 0 // a pipe gives a long line in many pieces, and each is searched once
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	number := 1
	for ; lines.Scan(); number++ {
		for line := range strings.SplitSeq(lines.Text(), "\r") {
			if line = strings.Trim(line, " \t"); line == "" || line == "#" || strings.HasPrefix(line, "# ") {
				continue
			}
			if err := f.add(line); err != nil {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d is longer than %d MiB", number, maxLine>>20)
	}
	return p, lines.Err()
}

func (r *reader) add(line string) error {
	split := strings.LastIndexAny(line, " \t")
	count, err := strconv.ParseInt(line[split+1:], 10, 64)
	if err != nil || count < 0 {
		return fmt.Errorf("it ends in %.40q and not in a whole number; a folded stack looks like \"main;run;leaf 12\"", line[split+1:])
	}
	if count > math.MaxInt64-r.total {
		return errors.New("the counts add up to more than 63 bits hold")
	}
	r.total += count
	id := profile.StackID{Leaf: profile.NoNode, End: stack.EndComplete}
	var names []string
	if text := strings.TrimRight(line[:split+1], " \t"); text != "" && text != logical.NoFrames {
		names = strings.Split(text, ";")
		if end, ok := logical.ParseTruncated(names[0]); ok {
			id.End, names = end, names[1:]
		}
	}
	for i, name := range names {
		if name != logical.Guessed || i == 0 {
			id.Leaf = r.builder.Node(id.Leaf, r.location(frame{name, i+1 < len(names) && names[i+1] == logical.Guessed}))
		}
	}
	r.builder.Add(profile.Sample{Thread: r.builder.Thread(profile.Thread{}), Stack: id, Count: count, Value: count})
	return nil
}

func (r *reader) location(f frame) int32 {
	index, ok := r.locations[f]
	if !ok {
		f.name = strings.Clone(f.name) // or it would keep its whole line
		l := profile.Location{Location: stack.Location{Via: stack.ViaTable}, Symbols: []stack.Symbol{{Function: f.name}}}
		if f.guessed {
			l.Via = stack.ViaGuess
		}
		switch {
		case strings.HasSuffix(f.name, "_[k]"):
			l.Kind = stack.KindKernel
		case strings.HasSuffix(f.name, "_[j]"):
			l.Kind = stack.KindJIT
		}
		index = int32(len(r.profile.Locations))
		r.locations[f] = index
		r.profile.Locations = append(r.profile.Locations, l)
	}
	return index
}
