package pprof

import (
	"bufio"
	"cmp"
	"slices"

	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/saved"
	"github.com/truestack-dev/truestack/stack"
)

// original keeps another tool's profile, with the values and labels that a Profile has no room for.
type original struct {
	content *content
	tables  *tables
}

// A copier passes the fields of a file on as they are, but for samples that were dropped and
// locations that have gained names.
type copier struct {
	*tables
	out       *bufio.Writer
	encoder   *saved.Encoder
	profile   *profile.Profile
	kept      map[origin]bool
	named     map[uint64]bool // the IDs of mappings whose locations have gained names
	additions saved.Functions
	location  location
	sample    sample
}

// An origin is what samples are selected by.
type origin struct {
	thread profile.Thread
	labels labels.Set
	end    stack.End
}

// Write implements profile.Original.
func (o *original) Write(out *bufio.Writer, p *profile.Profile) error {
	c := copier{tables: o.tables, out: out, profile: p, kept: map[origin]bool{}, named: map[uint64]bool{}}
	for _, s := range p.Samples {
		c.kept[origin{p.Threads[s.Thread], s.Labels, s.Stack.End}] = true
	}
	if err := o.content.each(c.noteNamed); err != nil {
		return err
	}
	c.encoder = saved.ContinueEncoder(out, c.counts[saved.ProfileString])
	err := o.content.each(c.copy)
	// Their strings must follow the file's own.
	for i, s := range c.additions.Symbols {
		c.encoder.EmitFunction(c.functionIDs.highest+uint64(i)+1, s)
	}
	return err
}

// gained returns the symbols of a location that has names or line numbers that the file lacks.
func (c *copier) gained(data []byte) []stack.Symbol {
	if c.location.read(data) != nil || slices.ContainsFunc(c.location.lines, func(l line) bool { return l.number != 0 }) {
		return nil
	}
	index, _ := c.locationIDs.find(c.location.id)
	symbols := c.profile.Locations[index].Symbols
	if len(c.location.lines) > 0 && !slices.ContainsFunc(symbols, func(s stack.Symbol) bool { return s.Line != 0 }) {
		return nil
	}
	return symbols
}

func (c *copier) noteNamed(f field, s *stream) error {
	if f.tag != saved.ProfileLocation {
		return nil
	}
	data, err := s.bytes()
	if len(c.gained(data)) > 0 {
		c.named[c.location.mapping] = true
	}
	return err
}

func (c *copier) copy(f field, s *stream) error {
	out := c.out
	switch {
	case f.tag > saved.ProfileDocURL:
		return nil
	case !f.isBytes:
		_, err := out.Write(saved.Message(out.AvailableBuffer()).AnyNumber(f.tag, f.number))
		return err
	case f.tag == saved.ProfileString:
		_, err := out.Write(saved.Message(out.AvailableBuffer()).Header(f.tag, s.unread))
		return cmp.Or(err, s.copyTo(out))
	}
	data, err := s.bytes()
	if err != nil {
		return err
	}
	var more saved.Message // a message takes further fields at its end
	switch f.tag {
	case saved.ProfileSample:
		if c.profile.HasDropped && c.readSample(&c.sample, data) == nil && !c.kept[origin{foreignThread(c.sample.labels), foreignLabels(c.sample.labels), foreignEnd(c.sample.labels)}] {
			return nil
		}
	case saved.ProfileMapping:
		var n numbers
		if n.read(data, saved.MappingHasInlines) == nil && c.named[n[saved.MappingID]] {
			more = more.Number(saved.MappingHasFunctions, 1)
		}
	case saved.ProfileLocation:
		symbols := c.gained(data)
		if l := &c.location; len(symbols) > 0 && len(l.lines) > 0 {
			data = saved.Message{}.Number(saved.LocationID, l.id).Number(saved.LocationMapping, l.mapping).Number(saved.LocationAddress, l.address)
		}
		for i := range symbols {
			id, _ := c.additions.Add(&symbols[i])
			more = more.Nested(saved.LocationLine, saved.Message{}.Line(c.functionIDs.highest+id, &symbols[i]))
		}
	}
	_, err = out.Write(append(append(saved.Message(out.AvailableBuffer()).Header(f.tag, len(data)+len(more)), data...), more...))
	return err
}
