package pprof

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// errForeign is the error for a valid pprof file that is not as [Write] left it.
var errForeign = errors.New("the profile was written or changed by another tool")

// The sample types of our files.
const ownCount, ownValue, ownTypes = 0, 1, 2

// notes returns the notes, having checked that they describe this very profile.
func (t *tables) notes() (*notes, error) {
	var text []byte
	for _, comment := range slices.Backward(t.comments) {
		if rest, ok := strings.CutPrefix(t.textAt(comment), notesPrefix); ok {
			text = []byte(rest)
			break
		}
	}
	// A later version may give the other fields other types.
	var head struct{ Version int }
	if json.Unmarshal(text, &head) != nil {
		return nil, errForeign
	}
	if head.Version != version {
		return nil, fmt.Errorf("the profile has format version %d, and this truestack reads version %d; use a newer truestack", head.Version, version)
	}
	var n notes
	if err := json.Unmarshal(text, &n); err != nil {
		return nil, fmt.Errorf("cannot read the profile's notes: %w", err)
	}
	hasNoTraits := func(index int) bool { return uint(index) >= uint(len(n.Traits)) }
	if len(t.sampleTypes) != ownTypes || len(n.Locations) != t.counts[profileLocation] || t.locationIDs.others != nil ||
		t.checksum != n.Checksum || slices.ContainsFunc(n.Locations, hasNoTraits) {
		return nil, errForeign
	}
	return &n, nil
}

// own is the dialect of [Write].
type own struct {
	*notes
	profile    *profile.Profile
	mappingIDs *idTable
	modules    []*stack.Module // by mapping
}

func newOwn(t *tables, n *notes, p *profile.Profile) *own {
	t.describe(p, ownValue)
	p.Title, p.Lost, p.Unchecked = n.original(n.Title), n.Lost, n.Unchecked
	for _, warning := range n.Warnings {
		p.Warn(n.original(warning))
	}
	o := &own{notes: n, profile: p, mappingIDs: &t.mappingIDs}
	for _, m := range t.mappings {
		o.modules = append(o.modules, &stack.Module{Path: n.original(t.textAt(m.file)), BuildID: t.textAt(m.buildID), Base: m.start, Size: m.limit - m.start})
	}
	return o
}

func (o *own) place(to *profile.Location, from *location, index int) {
	t := o.Traits[o.Locations[index]]
	to.Location = stack.Location{PC: stack.ReturnAddress(from.address + 1), Kind: t.Kind, Via: t.Via}
	if t.Exact {
		to.PC = stack.ExactPC(from.address)
	}
	if mapping, found := o.mappingIDs.find(from.mapping); found {
		to.Module = o.modules[mapping]
	}
	if t.Unnamed {
		to.Symbols = nil
	}
	for i := range to.Symbols {
		s := &to.Symbols[i]
		s.Function, s.Linkage, s.File = o.original(s.Function), o.original(s.Linkage), o.original(s.File)
		_, s.Wrapper = slices.BinarySearch(o.Wrappers, from.lines[i].function)
	}
	if len(to.Symbols) > 0 && index < len(o.Offsets) {
		to.Symbols[len(to.Symbols)-1].Start = startOf(from.address, o.Offsets[index])
	}
}

func (o *own) identify(all labels) (profile.Thread, stack.End, error) {
	for _, l := range slices.Backward(all) { // the first of a key counts
		if l.isText && !IsOwnLabel(l.key) {
			if o.profile.Labels == nil {
				o.profile.Labels = map[string]string{}
			}
			o.profile.Labels[o.original(l.key)] = o.original(l.text)
		}
	}
	var end stack.End
	err := end.UnmarshalText([]byte(all.text(labelEnd)))
	return profile.Thread{
		PID: all.number(labelPID), TID: all.number(labelTID),
		Name: o.original(all.text(labelThread)), Process: o.original(all.text(labelProcess)),
		Origin: profile.Origin{Service: o.original(all.text(labelService)), Container: all.text(labelContainer)},
	}, end, err
}

func (*own) weigh(values []int64) (count, value int64, counts bool) {
	return values[ownCount], values[ownValue], true
}
