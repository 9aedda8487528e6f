package pprof

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	pb "github.com/google/pprof/profile"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

func readForeign(saved *pb.Profile, sampleType string) (*profile.Profile, error) {
	value, err := chooseType(saved, sampleType)
	if err != nil {
		return nil, err
	}
	p := header(saved, value)
	p.Unchecked, p.Original, p.Locations = true, original{saved}, foreignLocations(saved)
	for _, comment := range saved.Comments { // they outlive a merge by another tool
		if warning, ok := strings.CutPrefix(comment, warningPrefix); ok {
			p.Warn(warning)
		}
	}
	count := slices.IndexFunc(saved.SampleType, func(t *pb.ValueType) bool { return t.Type == "samples" })
	if count < 0 && p.Event == "cpu" {
		p.Event = "cpu-time" // there is no count for outputs to show in its place
	}
	indexes := make(map[*pb.Location]int32, len(saved.Location))
	for i, l := range saved.Location {
		indexes[l] = int32(i)
	}
	builder := profile.NewBuilder(p)
	for _, s := range saved.Sample {
		sample := profile.Sample{Thread: builder.Thread(foreignThread(s)), Count: 1, Value: s.Value[value]}
		if count >= 0 {
			sample.Count = s.Value[count]
		}
		if sample.Stack.End.UnmarshalText([]byte(first(s.Label[labelEnd]))) != nil {
			sample.Stack.End = stack.EndComplete
		}
		sample.Stack.Leaf = profile.NoNode
		for _, l := range slices.Backward(s.Location) {
			sample.Stack.Leaf = builder.Node(sample.Stack.Leaf, indexes[l])
		}
		// A heap profile lists every stack that ever allocated, whatever it holds now.
		if sample.Value != 0 || count >= 0 {
			builder.Add(sample)
		}
	}
	return p, nil
}

func chooseType(saved *pb.Profile, name string) (int, error) {
	var names []string
	for _, t := range saved.SampleType {
		names = append(names, t.Type)
	}
	switch i := slices.Index(names, cmp.Or(name, saved.DefaultSampleType)); {
	case len(names) == 0:
		return 0, errors.New("it has no sample types")
	case i >= 0:
		return i, nil
	case name == "":
		return len(names) - 1, nil
	}
	return 0, fmt.Errorf("it has no event %q; choose one of %s", name, strings.Join(names, ", "))
}

// foreignLocations gives addresses as offsets in their files, since nothing else is known of those.
func foreignLocations(saved *pb.Profile) []profile.Location {
	type file struct{ path, buildID string }
	modules := map[file]*stack.Module{}
	locations := make([]profile.Location, len(saved.Location))
	for i, from := range saved.Location {
		l := &locations[i]
		// The format wants callers' addresses to point into the call already.
		l.PC, l.Via = stack.ExactPC(from.Address), stack.ViaTable
		if m := from.Mapping; m != nil && m.File+m.BuildID != "" {
			key := file{m.File, strings.ToLower(m.BuildID)}
			if modules[key] == nil {
				modules[key] = &stack.Module{Path: key.path, BuildID: key.buildID}
			}
			l.Module, l.PC = modules[key], stack.ExactPC(from.Address-m.Start+m.Offset)
			if strings.HasPrefix(m.File, "[kernel") {
				l.Kind = stack.KindKernel
			}
		}
		for _, line := range from.Line {
			symbol := symbolOf(line, func(s string) string { return s })
			symbol.Function = cmp.Or(symbol.Function, symbol.Linkage)
			l.Symbols = append(l.Symbols, symbol)
		}
	}
	return locations
}

func foreignThread(s *pb.Sample) profile.Thread {
	number := func(keys ...string) (n int) {
		for _, key := range keys {
			written, _ := strconv.Atoi(first(s.Label[key]))
			n = cmp.Or(n, int(first(s.NumLabel[key])), written)
		}
		return n
	}
	return profile.Thread{
		PID: number(labelPID), TID: number(labelTID, "thread_id"), Process: cmp.Or(first(s.Label[labelProcess]), first(s.Label["comm"])),
		Name: cmp.Or(first(s.Label[labelThread]), first(s.Label["thread_name"]), first(s.Label["thread_comm"])),
	}
}

// original keeps another tool's profile, with the values and labels that a Profile has no room for.
type original struct{ saved *pb.Profile }

// Write implements profile.Original.
func (o original) Write(w io.Writer, p *profile.Profile) error {
	out := o.saved.Copy()
	if p.Selected {
		kept := map[profile.Thread]bool{}
		for _, s := range p.Samples {
			kept[p.Threads[s.Thread]] = true
		}
		out.Sample = slices.DeleteFunc(out.Sample, func(s *pb.Sample) bool { return !kept[foreignThread(s)] })
	}
	var lastID uint64
	for _, f := range out.Function {
		lastID = max(lastID, f.ID)
	}
	functions := map[function]*pb.Function{}
	for i, l := range out.Location {
		if len(l.Line) > 0 {
			continue
		}
		for _, s := range p.Locations[i].Symbols {
			key := function{name: s.Function, linkage: s.Linkage, file: s.File, startLine: s.StartLine}
			if functions[key] == nil {
				lastID++
				functions[key] = &pb.Function{ID: lastID, Name: s.Function, SystemName: s.Linkage, Filename: s.File, StartLine: int64(s.StartLine)}
				out.Function = append(out.Function, functions[key])
			}
			l.Line = append(l.Line, pb.Line{Function: functions[key], Line: int64(s.Line), Column: int64(s.Column)})
			l.Mapping.HasFunctions = true
		}
	}
	return out.Write(w)
}
