package pprof

import (
	"errors"
	"fmt"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/saved"
)

// A sample's lists are reused for the next.
type sample struct {
	locations []int32 // indexes, innermost first
	values    []int64
	labels    labelList
}

type labelList []label

// A label has a text, or else a number.
type label struct {
	key, text string
	number    int64
	isText    bool
}

func (t *tables) readSample(s *sample, data []byte) error {
	s.locations, s.values, s.labels = s.locations[:0], s.values[:0], s.labels[:0]
	addLocation := func(id uint64) error {
		index, found := t.locationIDs.find(id)
		if !found {
			return fmt.Errorf("it refers to the missing location %d", id)
		}
		if len(s.locations) == profile.MaxFrames {
			return profile.ErrTooDeep
		}
		s.locations = append(s.locations, index)
		return nil
	}
	addValue := func(value uint64) error {
		if len(s.values) == len(t.sampleTypes) {
			return errValueCount
		}
		s.values = append(s.values, int64(value))
		return nil
	}
	err := eachField(data, func(f field) error {
		switch f.tag {
		case saved.SampleLocations:
			return f.eachNumber(addLocation)
		case saved.SampleValues:
			return f.eachNumber(addValue)
		case saved.SampleLabel:
			return t.addLabel(s, f)
		}
		return nil
	})
	if err == nil && len(s.values) != len(t.sampleTypes) {
		return errValueCount
	}
	return err
}

var errValueCount = errors.New("it does not have one value for each sample type")

func (t *tables) addLabel(s *sample, f field) error {
	const maxLabels = 1 << 16
	var n numbers
	switch err := n.read(f.data, saved.LabelUnit); {
	case err != nil || !f.isBytes:
		return errMalformed
	case !t.hasText(max(n[saved.LabelKey], n[saved.LabelText], n[saved.LabelUnit])):
		return errNoText
	case len(s.labels) == maxLabels:
		return errors.New("it has over 65,536 labels")
	default:
		s.labels = append(s.labels, label{t.textAt(n[saved.LabelKey]), t.textAt(n[saved.LabelText]), int64(n[saved.LabelNumber]), n[saved.LabelText] != 0})
	}
	return nil
}

// text returns the first text with a key, or "".
func (all labelList) text(key string) string {
	for _, l := range all {
		if l.isText && l.key == key {
			return l.text
		}
	}
	return ""
}

// number returns the first number with a key, or 0.
func (all labelList) number(key string) int {
	for _, l := range all {
		if !l.isText && l.key == key {
			return int(l.number)
		}
	}
	return 0
}
