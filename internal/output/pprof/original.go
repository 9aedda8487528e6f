package pprof

import (
	"bufio"
	"cmp"
	"io"
	"slices"

	"github.com/truestack-dev/truestack/internal/profile"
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
	encoder   encoder
	profile   *profile.Profile
	kept      map[profile.Thread]bool
	named     map[uint64]bool // the IDs of mappings whose locations have gained names
	additions functionTable
	location  location
	sample    sample
}

// Write implements profile.Original.
func (o *original) Write(w io.Writer, p *profile.Profile) error {
	c := copier{tables: o.tables, profile: p, kept: map[profile.Thread]bool{}, named: map[uint64]bool{}}
	for _, s := range p.Samples {
		c.kept[p.Threads[s.Thread]] = true
	}
	if err := o.content.each(c.noteNamed); err != nil {
		return err
	}
	return compress(w, func(out *bufio.Writer) error {
		c.encoder = encoder{out: out, strings: map[string]uint64{"": 0}, stringCount: uint64(c.counts[profileString])}
		c.encoder.notes.Respelled = map[string][]byte{}
		err := o.content.each(c.copy)
		// Their strings must follow the file's own.
		for i, s := range c.additions.symbols {
			c.encoder.function(c.functionIDs.highest+uint64(i)+1, s)
		}
		return err
	})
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
	if f.tag != profileLocation {
		return nil
	}
	data, err := s.bytes()
	if len(c.gained(data)) > 0 {
		c.named[c.location.mapping] = true
	}
	return err
}

func (c *copier) copy(f field, s *stream) error {
	out := c.encoder.out
	switch {
	case f.tag > profileDocURL:
		return nil
	case !f.isBytes:
		_, err := out.Write(message(out.AvailableBuffer()).anyNumber(f.tag, f.number))
		return err
	case f.tag == profileString:
		_, err := out.Write(message(out.AvailableBuffer()).header(f.tag, s.unread))
		return cmp.Or(err, s.copyTo(out))
	}
	data, err := s.bytes()
	if err != nil {
		return err
	}
	var more message // a message takes further fields at its end
	switch f.tag {
	case profileSample:
		if c.profile.Selected && c.readSample(&c.sample, data) == nil && !c.kept[foreignThread(c.sample.labels)] {
			return nil
		}
	case profileMapping:
		var n numbers
		if n.read(data, mappingHasInlines) == nil && c.named[n[mappingID]] {
			more = more.number(mappingHasFunctions, 1)
		}
	case profileLocation:
		symbols := c.gained(data)
		if l := &c.location; len(symbols) > 0 && len(l.lines) > 0 {
			data = message{}.number(locationID, l.id).number(locationMapping, l.mapping).number(locationAddress, l.address)
		}
		for i := range symbols {
			id, _ := c.additions.add(&symbols[i])
			more = more.nested(locationLine, message{}.line(c.functionIDs.highest+id, &symbols[i]))
		}
	}
	_, err = out.Write(append(append(message(out.AvailableBuffer()).header(f.tag, len(data)+len(more)), data...), more...))
	return err
}
