package pprof

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/saved"
	"github.com/truestack-dev/truestack/stack"
)

func (t *tables) typeNames() (names []string) {
	for _, sampleType := range t.sampleTypes {
		names = append(names, t.textAt(sampleType.name))
	}
	return names
}

func (t *tables) chooseType(name string) (int, error) {
	names := t.typeNames()
	switch i := slices.Index(names, cmp.Or(name, t.textAt(t.scalars[saved.ProfileDefaultType]))); {
	case len(names) == 0:
		return 0, errors.New("it has no sample types")
	case i >= 0:
		return i, nil
	case name == "":
		return len(names) - 1, nil
	}
	return 0, fmt.Errorf("it has no event %q; choose one of %s", name, strings.Join(names, ", "))
}

// foreign is the dialect of other tools. It gives addresses as offsets in their files, since nothing
// else is known of those.
type foreign struct {
	*tables
	modules      []*stack.Module // by mapping; nil for one that names no file
	count, value int             // indexes of sample types; count is negative if there is none
}

func newForeign(t *tables, value int, p *profile.Profile) *foreign {
	f := &foreign{tables: t, count: slices.Index(t.typeNames(), "samples"), value: value}
	t.describe(p, value)
	p.Unchecked = true
	if f.count < 0 && p.Event == "cpu" {
		p.Event = profile.CPUTime
	}
	wasOurs := false
	for _, comment := range t.comments { // they outlive a merge by another tool
		wasOurs = wasOurs || strings.HasPrefix(t.textAt(comment), saved.NotesPrefix)
		if warning, ok := strings.CutPrefix(t.textAt(comment), saved.WarningPrefix); ok {
			p.Warn(warning)
		}
	}
	type file struct{ path, buildID string }
	modules := map[file]*stack.Module{}
	for _, m := range t.mappings {
		key := file{t.textAt(m.file), strings.ToLower(t.textAt(m.buildID))}
		if key != (file{}) && modules[key] == nil {
			modules[key] = &stack.Module{Path: key.path, BuildID: key.buildID}
			if wasOurs && m.offset == 0 { // its addresses count from its start, and not in its file
				modules[key].Size = m.limit - m.start
			}
		}
		f.modules = append(f.modules, modules[key])
	}
	return f
}

func (f *foreign) place(to *profile.Location, from *location, _ int) {
	// The format wants callers' addresses to point into the call already.
	to.PC = stack.ExactPC(from.address)
	to.Via = marks.ViaUnstated
	if i, found := f.mappingIDs.find(from.mapping); found && f.modules[i] != nil {
		to.Module = f.modules[i]
		to.PC = stack.ExactPC(from.address - f.mappings[i].start + f.mappings[i].offset)
		if strings.HasPrefix(to.Module.Path, "[kernel") {
			to.Kind = stack.KindKernel
		}
	}
	for i := range to.Symbols {
		s := &to.Symbols[i]
		s.Function = cmp.Or(s.Function, s.Linkage)
	}
}

func (*foreign) identify(all labelList) (profile.Thread, stack.End, error) {
	return foreignThread(all), foreignEnd(all), nil
}

func foreignEnd(all labelList) (end stack.End) {
	if marked := all.text(saved.LabelEnd); marked == "" || end.UnmarshalText([]byte(marked)) != nil {
		return stack.EndComplete
	}
	return end
}

func (*foreign) labelsOf(all labelList) labels.Set { return foreignLabels(all) }

func foreignLabels(all labelList) labels.Set {
	var found []labels.Pair
	for _, l := range all {
		if l.isText && l.key != saved.LabelEnd && !slices.Contains(threadKeys, l.key) {
			found = append(found, labels.Pair{Key: l.key, Value: l.text})
		}
	}
	return labels.Of(found)
}

// threadKeys are those that foreignThread reads.
var threadKeys = []string{saved.LabelPID, saved.LabelTID, saved.LabelProcess, saved.LabelThread, "thread_id", "comm", "thread_name", "thread_comm"}

func (*foreign) complete(locations []int32, _ int) ([]int32, error) { return locations, nil }

func (f *foreign) weigh(values []int64) (count, value int64, counts bool) {
	if f.count >= 0 {
		return values[f.count], values[f.value], true
	}
	// A heap profile lists every stack that ever allocated, whatever it holds now.
	return 1, values[f.value], values[f.value] != 0
}

func foreignThread(all labelList) profile.Thread {
	number := func(keys ...string) (n int) {
		for _, key := range keys {
			written, _ := strconv.Atoi(cmp.Or(all.text(key), "0"))
			n = cmp.Or(n, all.number(key), written)
		}
		return n
	}
	return profile.Thread{
		PID: number(saved.LabelPID), TID: number(saved.LabelTID, "thread_id"), Process: cmp.Or(all.text(saved.LabelProcess), all.text("comm")),
		Name: cmp.Or(all.text(saved.LabelThread), all.text("thread_name"), all.text("thread_comm")),
	}
}
