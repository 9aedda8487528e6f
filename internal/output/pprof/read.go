package pprof

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	pb "github.com/google/pprof/profile"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// errForeign is the error for a valid pprof file that is not as [Write] left it.
var errForeign = errors.New("the profile was written or changed by another tool")

const maxSize = 512 << 20

// Recognize reports whether unzipped content that starts so may be a profile.proto. That has no
// magic number, but always lists the empty string, and never an unknown field first.
func Recognize(head []byte) bool {
	const lastField = 15
	// A serial line adds the odd zero to a log, but tags and small numbers fill a profile.
	var small int
	for _, b := range head {
		if b < '\t' {
			small++
		}
	}
	isBinary := small > len(head)/100
	return isBinary && head[0]>>3 <= lastField && head[0]>>3 > 0 && (head[0]&7 == lengthDelimited || head[0]&7 == 0)
}

// Read reads an unzipped profile from any tool. Of several sample types it takes the named one,
// or else the file's default.
func Read(r io.Reader, sampleType string) (*profile.Profile, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if len(data) > maxSize {
		return nil, fmt.Errorf("it is larger than %d MiB unzipped", maxSize>>20)
	}
	var saved *pb.Profile
	if err == nil {
		saved, err = pb.ParseUncompressed(data)
	}
	if err == nil {
		err = saved.CheckValid()
	}
	if err != nil {
		return nil, fmt.Errorf("not a whole pprof profile: %w", err)
	}
	p, err := readOwn(saved)
	if errors.Is(err, errForeign) || err == nil && sampleType != "" && sampleType != p.Event {
		p, err = readForeign(saved, sampleType)
	}
	if err != nil {
		return nil, err
	}
	return p, checkWeights(p)
}

func checkWeights(p *profile.Profile) error {
	var count, value int64
	for _, s := range p.Samples {
		if count, value = count+max(s.Count, -s.Count), value+max(s.Value, -s.Value); count < 0 || value < 0 {
			return errors.New("its values are too large to sum")
		}
	}
	return nil
}

func readOwn(saved *pb.Profile) (*profile.Profile, error) {
	n, err := readNotes(saved)
	if err != nil {
		return nil, err
	}
	p := header(saved, 1)
	p.Title, p.Lost, p.Unchecked, p.Locations = n.original(n.Title), n.Lost, n.Unchecked, readLocations(saved, n)
	for _, warning := range n.Warnings {
		p.Warn(n.original(warning))
	}
	if err := readSamples(saved, n, p); err != nil {
		return nil, err
	}
	return p, nil
}

// header returns a profile of one of the sample types, with no samples yet.
func header(saved *pb.Profile, sampleType int) *profile.Profile {
	t := saved.SampleType[sampleType]
	p := &profile.Profile{Event: t.Type, Unit: t.Unit, Duration: time.Duration(saved.DurationNanos)}
	if saved.PeriodType != nil && saved.PeriodType.Unit == t.Unit {
		p.Period = saved.Period
	}
	if saved.TimeNanos != 0 {
		p.Start = time.Unix(0, saved.TimeNanos)
	}
	return p
}

func symbolOf(line pb.Line, original func(string) string) stack.Symbol {
	f := line.Function
	return stack.Symbol{
		Function: original(f.Name), Linkage: original(f.SystemName), File: original(f.Filename),
		Line: int(line.Line), Column: int(line.Column), StartLine: int(f.StartLine),
	}
}

// readNotes returns the notes, having checked that they describe this very profile.
func readNotes(saved *pb.Profile) (*notes, error) {
	var text string
	for _, comment := range saved.Comments {
		if rest, ok := strings.CutPrefix(comment, notesPrefix); ok {
			text = rest
		}
	}
	// A later version may give the other fields other types.
	var head struct{ Version int }
	if json.Unmarshal([]byte(text), &head) != nil {
		return nil, errForeign
	}
	if head.Version != version {
		return nil, fmt.Errorf("the profile has format version %d, and this truestack reads version %d; use a newer truestack", head.Version, version)
	}
	var n notes
	if err := json.Unmarshal([]byte(text), &n); err != nil {
		return nil, fmt.Errorf("cannot read the profile's notes: %w", err)
	}
	if len(saved.SampleType) != 2 || len(n.Locations) != len(saved.Location) {
		return nil, errForeign
	}
	var sum checksum
	var summed []uint64
	var scratch []byte
	for i, l := range saved.Location {
		if l.ID != uint64(i+1) || uint(n.Locations[i]) >= uint(len(n.Traits)) {
			return nil, errForeign
		}
		summed = append(summed[:0], l.Address)
		for _, line := range l.Line {
			summed = append(summed, line.Function.ID)
		}
		scratch = sum.add(summed, scratch)
	}
	if sum != n.Checksum {
		return nil, errForeign
	}
	return &n, nil
}

func readLocations(saved *pb.Profile, n *notes) []profile.Location {
	modules := map[*pb.Mapping]*stack.Module{}
	for _, m := range saved.Mapping {
		modules[m] = &stack.Module{Path: n.original(m.File), BuildID: m.BuildID, Base: m.Start, Size: m.Limit - m.Start}
	}
	locations := make([]profile.Location, len(saved.Location))
	for i, from := range saved.Location {
		t := n.Traits[n.Locations[i]]
		l := &locations[i]
		l.Location = stack.Location{Module: modules[from.Mapping], PC: stack.ReturnAddress(from.Address + 1), Kind: t.Kind, Via: t.Via}
		if t.Exact {
			l.PC = stack.ExactPC(from.Address)
		}
		if t.Unnamed {
			continue
		}
		for _, line := range from.Line {
			symbol := symbolOf(line, n.original)
			_, symbol.Wrapper = slices.BinarySearch(n.Wrappers, line.Function.ID)
			l.Symbols = append(l.Symbols, symbol)
		}
		if len(l.Symbols) > 0 && i < len(n.Offsets) {
			l.Symbols[len(l.Symbols)-1].Start = startOf(from.Address, n.Offsets[i])
		}
	}
	return locations
}

func readSamples(saved *pb.Profile, n *notes, p *profile.Profile) error {
	builder := profile.NewBuilder(p)
	// Builder.Intern would merge locations that differed only in their tokens.
	for i, s := range saved.Sample {
		id := profile.StackID{Leaf: profile.NoNode}
		if err := id.End.UnmarshalText([]byte(first(s.Label[labelEnd]))); err != nil {
			return fmt.Errorf("sample %d: %w", i, err)
		}
		for _, l := range slices.Backward(s.Location) {
			id.Leaf = builder.Node(id.Leaf, int32(l.ID-1))
		}
		thread := builder.Thread(profile.Thread{
			PID: int(first(s.NumLabel[labelPID])), TID: int(first(s.NumLabel[labelTID])),
			Name: n.original(first(s.Label[labelThread])), Process: n.original(first(s.Label[labelProcess])),
			Origin: profile.Origin{Service: n.original(first(s.Label[labelService])), Container: first(s.Label[labelContainer])},
		})
		for key, values := range s.Label {
			if !IsOwnLabel(key) {
				if p.Labels == nil {
					p.Labels = map[string]string{}
				}
				p.Labels[n.original(key)] = n.original(first(values))
			}
		}
		builder.Add(profile.Sample{Thread: thread, Stack: id, Count: s.Value[0], Value: s.Value[1]})
	}
	return nil
}

func first[T any](values []T) (value T) {
	if len(values) > 0 {
		value = values[0]
	}
	return value
}
