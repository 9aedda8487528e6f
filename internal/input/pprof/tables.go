package pprof

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/truestack-dev/truestack/internal/profile/saved"
)

const (
	maxEntries = 1 << 24 // of strings, functions, locations or lines
	maxLists   = 1 << 20 // of mappings, comments or sample types
)

// tables are all of a profile but its samples and what its locations hold.
type tables struct {
	counts                  [saved.ProfileDocURL + 1]int // of the profile's fields, by tag
	lineCount               int
	text                    strings.Builder // of all strings
	textEnds                []uint32
	scalars                 [saved.ProfileDocURL + 1]uint64
	sampleTypes             []valueType
	periodType              valueType
	comments                []uint64
	mappings                []mapping
	functions               []savedFunction
	mappingIDs, functionIDs idTable
	locationIDs             idTable
	checksum                saved.Checksum
	lastText                uint64 // the highest index of a string that is referred to
}

type valueType struct{ name, unit uint64 }

type mapping struct{ start, limit, offset, file, buildID uint64 }

type savedFunction struct {
	name, linkage, file uint32
	startLine           int
}

// An idTable numbers IDs in order of arrival. Nearly always they count from 1, which takes no memory.
type idTable struct {
	inOrder uint64 // how many do so
	others  map[uint64]int32
	highest uint64
}

func (t *idTable) add(id uint64, of string) error {
	if _, taken := t.find(id); taken || id == 0 {
		return fmt.Errorf("the %s ID %d is reserved or used twice", of, id)
	}
	t.highest = max(t.highest, id)
	if t.others == nil && id == t.inOrder+1 {
		t.inOrder++
		return nil
	}
	if t.others == nil {
		t.others = map[uint64]int32{}
	}
	t.others[id] = int32(t.inOrder) + int32(len(t.others))
	return nil
}

func (t *idTable) find(id uint64) (index int32, found bool) {
	if id-1 < t.inOrder {
		return int32(id - 1), true
	}
	index, found = t.others[id]
	return index, found
}

// A location's lines are reused for the next.
type location struct {
	id, mapping, address uint64
	lines                []line
}

type line struct{ function, number, column uint64 }

func (l *location) read(data []byte) error {
	const maxLines = 1 << 16
	*l = location{lines: l.lines[:0]}
	return eachField(data, func(f field) error {
		switch {
		case f.tag <= saved.LocationLine && f.isBytes != (f.tag == saved.LocationLine):
			return errMalformed
		case f.tag == saved.LocationID:
			l.id = f.number
		case f.tag == saved.LocationMapping:
			l.mapping = f.number
		case f.tag == saved.LocationAddress:
			l.address = f.number
		case f.tag == saved.LocationLine && len(l.lines) == maxLines:
			return errors.New("a location has over 65,536 lines")
		case f.tag == saved.LocationLine:
			var n numbers
			err := n.read(f.data, saved.LineColumn)
			l.lines = append(l.lines, line{n[saved.LineFunction], n[saved.LineNumber], n[saved.LineColumn]})
			return err
		}
		return nil
	})
}

// count goes through a profile without keeping any of it, so that one which is cut or has too many
// entries is refused at no cost. It returns the size of all strings.
func (t *tables) count(c *content) (textSize int, err error) {
	var l location
	err = c.each(func(f field, s *stream) error {
		if f.tag < len(t.counts) {
			t.counts[f.tag]++
		}
		switch f.tag {
		case saved.ProfileString:
			textSize += s.unread
		case saved.ProfileLocation:
			data, err := s.message(f)
			err = cmp.Or(err, l.read(data))
			t.lineCount += len(l.lines)
			return err
		}
		return nil
	})
	switch {
	case err != nil:
		return 0, notWhole(err)
	case max(t.counts[saved.ProfileString], t.counts[saved.ProfileFunction], t.counts[saved.ProfileLocation], t.lineCount) > maxEntries:
		return 0, errors.New("it has over 16,777,216 strings, functions, locations or lines")
	case max(t.counts[saved.ProfileMapping], t.counts[saved.ProfileSampleType]) > maxLists:
		return 0, errors.New("it has over 1,048,576 mappings or sample types")
	}
	return textSize, nil
}

func readTables(c *content) (*tables, error) {
	t := &tables{}
	textSize, err := t.count(c)
	if err != nil {
		return nil, err
	}
	t.text.Grow(textSize)
	t.textEnds = make([]uint32, 1, t.counts[saved.ProfileString]+1)
	t.functions = make([]savedFunction, 0, t.counts[saved.ProfileFunction])
	r := tableReader{tables: t}
	switch err := c.each(r.add); {
	case err != nil:
		return nil, notWhole(err)
	case !t.hasText(t.lastText) || t.textAt(0) != "":
		return nil, notWhole(errNoText)
	}
	return t, nil
}

var errNoText = errors.New("it refers to a string that it does not have")

func (t *tables) hasText(index uint64) bool { return index < uint64(len(t.textEnds)-1) }

func (t *tables) textAt(index uint64) string {
	return t.text.String()[t.textEnds[index]:t.textEnds[index+1]]
}

// refer notes the index of a string, which may come later.
func (t *tables) refer(index uint64) uint64 {
	t.lastText = max(t.lastText, index)
	return index
}

type tableReader struct {
	*tables
	location location
	summed   []uint64
	scratch  []byte
}

func (r *tableReader) add(f field, s *stream) (err error) {
	switch f.tag {
	case saved.ProfileString:
		if !f.isBytes {
			return errMalformed
		}
		err = s.copyTo(&r.text)
		r.textEnds = append(r.textEnds, uint32(r.text.Len()))
	case saved.ProfileComment:
		f.data, err = s.bytes()
		err = cmp.Or(err, f.eachNumber(r.addComment))
	case saved.ProfileSampleType, saved.ProfilePeriodType, saved.ProfileMapping, saved.ProfileFunction, saved.ProfileLocation:
		f.data, err = s.message(f)
		err = cmp.Or(err, r.addMessage(f))
	case saved.ProfileDropFrames, saved.ProfileKeepFrames, saved.ProfileDefaultType, saved.ProfileDocURL:
		r.refer(f.number)
		fallthrough
	case saved.ProfileTime, saved.ProfileDuration, saved.ProfilePeriod:
		if f.isBytes {
			return errMalformed
		}
		if f.tag == saved.ProfileTime && r.scalars[saved.ProfileTime] != 0 {
			return errors.New("it is several profiles, one after another; merge them with 'pprof -proto'")
		}
		r.scalars[f.tag] = f.number
	}
	return err
}

func (r *tableReader) addComment(index uint64) error {
	if len(r.comments) == maxLists {
		return errors.New("it has over 1,048,576 comments")
	}
	r.comments = append(r.comments, r.refer(index))
	return nil
}

func (r *tableReader) addMessage(f field) error {
	var n numbers
	switch f.tag {
	case saved.ProfileLocation:
		return r.addLocation(f.data)
	case saved.ProfileMapping:
		err := n.read(f.data, saved.MappingHasInlines)
		r.mappings = append(r.mappings, mapping{n[saved.MappingStart], n[saved.MappingLimit], n[saved.MappingOffset], r.refer(n[saved.MappingFile]), r.refer(n[saved.MappingBuildID])})
		return cmp.Or(err, r.mappingIDs.add(n[saved.MappingID], "mapping"))
	case saved.ProfileFunction:
		err := n.read(f.data, saved.FunctionStartLine)
		text := func(tag int) uint32 { return uint32(r.refer(n[tag])) }
		r.functions = append(r.functions, savedFunction{text(saved.FunctionName), text(saved.FunctionLinkage), text(saved.FunctionFile), int(n[saved.FunctionStartLine])})
		return cmp.Or(err, r.functionIDs.add(n[saved.FunctionID], "function"))
	}
	err := n.read(f.data, saved.ValueTypeUnit)
	read := valueType{r.refer(n[saved.ValueTypeName]), r.refer(n[saved.ValueTypeUnit])}
	if f.tag == saved.ProfilePeriodType {
		r.periodType = read
	} else {
		r.sampleTypes = append(r.sampleTypes, read)
	}
	return err
}

func (r *tableReader) addLocation(data []byte) error {
	l := &r.location
	if err := l.read(data); err != nil {
		return err
	}
	r.summed = append(r.summed[:0], l.address)
	for _, line := range l.lines {
		r.summed = append(r.summed, line.function)
	}
	r.scratch = r.checksum.Add(r.summed, r.scratch)
	return r.locationIDs.add(l.id, "location")
}
