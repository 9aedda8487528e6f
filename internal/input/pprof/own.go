package pprof

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/saved"
	"github.com/truestack-dev/truestack/stack"
)

// errForeign is the error for a valid pprof file that is not as truestack wrote it.
var errForeign = errors.New("the profile was written or changed by another tool")

// The sample types of our files.
const ownCount, ownValue, ownTypes = 0, 1, 2

// notes returns the notes, having checked that they describe this very profile.
func (t *tables) notes() (*saved.Notes, error) {
	var text []byte
	for _, comment := range slices.Backward(t.comments) {
		if rest, ok := strings.CutPrefix(t.textAt(comment), saved.NotesPrefix); ok {
			text = []byte(rest)
			break
		}
	}
	// A later version may give the other fields other types.
	var head struct{ Version int }
	if json.Unmarshal(text, &head) != nil {
		return nil, errForeign
	}
	if head.Version != saved.Version {
		return nil, fmt.Errorf("the profile has format version %d, and this truestack reads version %d; use a newer truestack", head.Version, saved.Version)
	}
	var n saved.Notes
	if err := json.Unmarshal(text, &n); err != nil {
		return nil, fmt.Errorf("cannot read the profile's notes: %w", err)
	}
	hasNoTraits := func(index int) bool { return uint(index) >= uint(len(n.Traits)) }
	if len(t.sampleTypes) != ownTypes && !t.isOwnHeap() || len(n.Locations) != t.counts[saved.ProfileLocation] || t.locationIDs.others != nil ||
		t.checksum != n.Checksum || slices.ContainsFunc(n.Locations, hasNoTraits) {
		return nil, errForeign
	}
	return &n, nil
}

// own is the dialect of our own files.
type own struct {
	*saved.Notes
	profile    *profile.Profile
	mappingIDs *idTable
	modules    []*stack.Module // by mapping
	value      int             // the sample type
}

func newOwn(t *tables, n *saved.Notes, value int, p *profile.Profile) *own {
	t.describe(p, value)
	if t.isOwnHeap() && value == ownValue {
		p.Event = profile.Heap
	}
	p.Title = n.Respelled.Original(n.Title)
	p.Lost = n.Lost
	p.Selected = n.Selected
	p.Unchecked = n.Unchecked
	p.Every = max(n.Every, 0)
	p.Inexact = max(n.Inexact, 0)
	p.InexactValue = max(n.InexactValue, 0)
	for _, warning := range n.Warnings {
		p.Warn(n.Respelled.Original(warning))
	}
	o := &own{Notes: n, value: value, profile: p, mappingIDs: &t.mappingIDs}
	for _, m := range t.mappings {
		o.modules = append(o.modules, &stack.Module{Path: n.Respelled.Original(t.textAt(m.file)), BuildID: t.textAt(m.buildID), Base: m.start, Size: m.limit - m.start})
	}
	return o
}

func (o *own) place(to *profile.Location, from *location, index int) {
	t := o.Traits[o.Locations[index]]
	to.Location = stack.Location{
		PC: stack.ReturnAddress(from.address + 1), Kind: t.Kind, Via: t.Via,
		TailCall: t.TailCall, LostTailCalls: t.LostTailCalls, Async: t.Async, Suspended: t.Suspended, AsyncEnd: t.AsyncEnd,
	}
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
		s.Function = o.Respelled.Original(s.Function)
		s.Linkage = o.Respelled.Original(s.Linkage)
		s.File = o.Respelled.Original(s.File)
		_, s.Wrapper = slices.BinarySearch(o.Wrappers, from.lines[i].function)
		_, s.Glue = slices.BinarySearch(o.Glue, from.lines[i].function)
		_, s.Hidden = slices.BinarySearch(o.Hidden, from.lines[i].function)
	}
	for ; len(o.Generated) > 0 && o.Generated[0].Location <= index+1; o.Generated = o.Generated[1:] {
		if g := &o.Generated[0]; uint(g.Depth) < uint(len(to.Symbols)) {
			to.Symbols[g.Depth].Generated = &stack.Position{File: o.Respelled.Original(g.File), Line: g.Line, Column: g.Column}
		}
	}
	if len(to.Symbols) > 0 && index < len(o.Offsets) {
		to.Symbols[len(to.Symbols)-1].Start = saved.StartOf(from.address, o.Offsets[index])
	}
}

func (o *own) identify(all labelList) (profile.Thread, stack.End, error) {
	for _, l := range slices.Backward(all) { // the first of a key counts
		if _, isSamples := o.SampleLabels[l.key]; l.isText && !isSamples && !saved.IsOwnLabel(l.key) {
			if o.profile.Labels == nil {
				o.profile.Labels = map[string]string{}
			}
			o.profile.Labels[o.Respelled.Original(l.key)] = o.Respelled.Original(l.text)
		}
	}
	launch := profile.Launch{Parent: all.number(saved.LabelParent)}
	if number := all.number(saved.LabelCommand); 1 <= number && number <= len(o.Commands) {
		launch.Command = o.Respelled.Original(o.Commands[number-1])
	}
	var end stack.End
	err := end.UnmarshalText([]byte(all.text(saved.LabelEnd)))
	return profile.Thread{
		PID: all.number(saved.LabelPID), TID: all.number(saved.LabelTID),
		Name: o.Respelled.Original(all.text(saved.LabelThread)), Process: o.Respelled.Original(all.text(saved.LabelProcess)),
		Origin: profile.Origin{Service: o.Respelled.Original(all.text(saved.LabelService)), Container: all.text(saved.LabelContainer)},
		Launch: launch,
	}, end, err
}

func (o *own) labelsOf(all labelList) labels.Set {
	var found []labels.Pair
	for _, l := range all {
		if key, isSamples := o.SampleLabels[l.key]; isSamples {
			found = append(found, labels.Pair{Key: o.Respelled.Original(key), Value: o.Respelled.Original(l.text)})
		}
	}
	return labels.Of(found)
}

func (o *own) complete(locations []int32, sample int) ([]int32, error) {
	isMissing := func(id int32) bool { return id < 1 || int(id) > len(o.Locations) }
	inserted := 0
	for len(o.Awaiters) > 0 && o.Awaiters[0].Sample == sample {
		a := o.Awaiters[0]
		o.Awaiters = o.Awaiters[1:]
		if uint(a.After) > uint(len(locations)-inserted) || slices.ContainsFunc(a.Locations, isMissing) || len(locations)+len(a.Locations) > profile.MaxFrames {
			return nil, errors.New("its awaiters in the profile's notes are damaged")
		}
		for i := range a.Locations {
			a.Locations[i]-- // from an ID to an index
		}
		locations = slices.Insert(locations, inserted+a.After, a.Locations...)
		inserted += len(a.Locations)
	}
	return locations, nil
}

func (o *own) weigh(values []int64) (count, value int64, counts bool) {
	return values[ownCount], values[o.value], true
}
