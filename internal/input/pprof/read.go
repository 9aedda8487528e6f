// Package pprof reads a profile.proto, ours or another tool's.
package pprof

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/saved"
	"github.com/truestack-dev/truestack/stack"
)

// Recognize reports whether unzipped content that starts so may be a profile.proto. That has no
// magic number, but always lists the empty string, and never an unknown field first.
func Recognize(head []byte) bool {
	// A serial line adds the odd zero to a log, but tags and small numbers fill a profile.
	var small int
	for _, b := range head {
		if b < '\t' {
			small++
		}
	}
	isBinary := small > len(head)/100
	return isBinary && head[0]>>3 <= saved.ProfileDocURL && startsWithFields(head)
}

// startsWithFields looks at only a few, so that a profile that is damaged later on is still called one.
func startsWithFields(head []byte) bool {
	const checked, varint, lengthDelimited = 3, 0, 2
	for range checked {
		key, keySize := binary.Uvarint(head)
		if keySize <= 0 {
			return keySize == 0 // the head has ended
		}
		if key>>3 == 0 || key&7 != varint && key&7 != lengthDelimited {
			return false
		}
		value, valueSize := binary.Uvarint(head[keySize:])
		if valueSize <= 0 {
			return valueSize == 0
		}
		head = head[keySize+valueSize:]
		if key&7 == lengthDelimited {
			head = head[min(value, uint64(len(head))):]
		}
	}
	return true
}

// A dialect says what the entries of a file mean: ours, or another tool's.
type dialect interface {
	// place fills in a location whose Symbols are those of its lines, as the file spells them.
	place(to *profile.Location, from *location, index int)
	// identify says whose a sample is, and how its stack ends.
	identify(labelList) (profile.Thread, stack.End, error)
	labelsOf(labelList) labels.Set
	// complete adds the locations that a sample does not list itself.
	complete(locations []int32, sample int) ([]int32, error)
	weigh(values []int64) (count, value int64, counts bool)
}

// Read reads an unzipped profile from any tool. Of several sample types it takes the named one,
// or else the file's default. Its memory follows what is distinct, not the size of the file.
func Read(r io.Reader, sampleType string, timing profile.Timing) (*profile.Profile, error) {
	c := &content{}
	p, err := c.read(r, sampleType, timing)
	if err != nil || p.Original == nil {
		c.packed.Discard()
	}
	return p, err
}

func (c *content) read(r io.Reader, sampleType string, timing profile.Timing) (*profile.Profile, error) {
	if err := c.fill(r); err != nil {
		return nil, err
	}
	t, err := readTables(c)
	if err != nil {
		return nil, err
	}
	p := &profile.Profile{}
	var d dialect
	var times *saved.TimesReader
	n, err := t.notes()
	ownType, isOwn := 0, false
	if err == nil {
		ownType, isOwn = t.ownType(sampleType)
	}
	switch {
	case isOwn:
		d = newOwn(t, n, ownType, p)
		if n.Times != nil && timing != profile.Untimed {
			times, err = c.readTimes(*n.Times, p)
			if err != nil {
				return nil, err
			}
		}
	case err != nil && !errors.Is(err, errForeign):
		return nil, err
	default:
		value, err := t.chooseType(sampleType)
		if err != nil {
			return nil, err
		}
		d = newForeign(t, value, p)
		p.Original = &original{c, t}
	}
	b := body{tables: t, dialect: d, profile: p, builder: profile.NewBuilder(p), times: times, symbols: make([]stack.Symbol, t.lineCount)}
	b.builder.Timing = profile.AllTimes
	p.Locations = make([]profile.Location, 0, t.counts[saved.ProfileLocation])
	if err := c.each(b.add); err != nil {
		return nil, err
	}
	return p, nil
}

// describe says that a profile is of one of the sample types.
func (t *tables) describe(p *profile.Profile, sampleType int) {
	p.Event = t.textAt(t.sampleTypes[sampleType].name)
	p.Unit = t.textAt(t.sampleTypes[sampleType].unit)
	p.Duration = time.Duration(t.scalars[saved.ProfileDuration])
	if t.textAt(t.periodType.unit) == p.Unit {
		p.Period = int64(t.scalars[saved.ProfilePeriod])
	}
	if start := t.scalars[saved.ProfileTime]; start != 0 {
		p.Start = time.Unix(0, int64(start))
	}
}

// A body reads the locations and samples of a file whose tables are known.
type body struct {
	*tables
	dialect
	profile *profile.Profile
	builder *profile.Builder
	times   *saved.TimesReader // nil if there are none, or they are not wanted
	symbols []stack.Symbol     // room for those still to come

	location location
	sample   sample
	samples  int
	// Neighbours mostly have the same labels, and comparing is cheaper than looking a thread up.
	lastLabels   labelList
	last         profile.Sample
	count, value int64 // the sums of magnitudes
}

func (b *body) add(f field, s *stream) error {
	if f.tag != saved.ProfileLocation && f.tag != saved.ProfileSample {
		return nil
	}
	data, err := s.message(f)
	if err != nil {
		return notWhole(err)
	}
	if f.tag == saved.ProfileLocation {
		return notWhole(b.addLocation(data))
	}
	if err := b.addSample(data); err != nil {
		return fmt.Errorf("sample %d: %w", b.samples, err)
	}
	b.samples++
	return nil
}

func (b *body) addLocation(data []byte) error {
	from := &b.location
	index := len(b.profile.Locations)
	if err := from.read(data); err != nil {
		return err
	}
	b.profile.Locations = append(b.profile.Locations, profile.Location{})
	to := &b.profile.Locations[index]
	if n := len(from.lines); n > 0 {
		to.Symbols, b.symbols = b.symbols[:n:n], b.symbols[n:]
	}
	for i, line := range from.lines {
		function, found := b.functionIDs.find(line.function)
		if !found {
			return fmt.Errorf("location %d refers to the missing function %d", from.id, line.function)
		}
		f := &b.functions[function]
		to.Symbols[i] = stack.Symbol{
			Function: b.textAt(uint64(f.name)), Linkage: b.textAt(uint64(f.linkage)), File: b.textAt(uint64(f.file)),
			Line: int(line.number), Column: int(line.column), StartLine: f.startLine,
		}
	}
	b.place(to, from, index)
	return nil
}

func (b *body) addSample(data []byte) error {
	s := &b.sample
	if err := b.readSample(s, data); err != nil {
		return err
	}
	if b.samples == 0 || !slices.Equal(s.labels, b.lastLabels) {
		thread, end, err := b.identify(s.labels)
		if err != nil {
			return err
		}
		b.lastLabels = append(b.lastLabels[:0], s.labels...)
		b.last.Thread = b.builder.Thread(thread)
		b.last.Stack.End = end
		b.last.Labels = b.labelsOf(s.labels)
	}
	locations, err := b.complete(s.locations, b.samples)
	if err != nil {
		return err
	}
	count, value, counts := b.weigh(s.values)
	if !counts {
		return nil
	}
	b.count += max(count, -count)
	b.value += max(value, -value)
	if min(b.count, b.value) < 0 {
		return errors.New("the values are too large to sum")
	}
	b.last.Stack.Leaf = b.builder.Path(locations)
	b.last.Count = count
	b.last.Value = value
	if b.times != nil {
		return b.addTimed(b.last)
	}
	if b.profile.Event == profile.Heap && b.profile.Original == nil && len(s.values) > ownAllocated {
		b.last.Allocated = s.values[ownAllocated]
	}
	b.builder.Add(b.last)
	return nil
}
