// Package pprof writes the saved form of a profile.
package pprof

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/saved"
	"github.com/truestack-dev/truestack/stack"
)

// Write writes the whole profile, compressed.
func Write(w io.Writer, p *profile.Profile) error {
	write := encode
	if p.Original != nil {
		write = p.Original.Write
	}
	file := bufio.NewWriterSize(w, 32<<10) // the compressor writes a few hundred bytes at a time
	zipped, err := gzip.NewWriterLevel(file, gzip.BestSpeed)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(zipped, 32<<10)
	return cmp.Or(write(out, p), out.Flush(), zipped.Close(), file.Flush())
}

// encode leaves it to out to keep the first error.
func encode(out *bufio.Writer, p *profile.Profile) error {
	e := encoder{Encoder: saved.NewEncoder(out), mappings: map[*stack.Module]uint64{nil: 0}}
	e.notes = saved.Notes{Version: saved.Version, Lost: p.Lost, Unchecked: p.Unchecked, Traits: []saved.Traits{}, Respelled: e.Respelled}
	e.notes.Title = e.Respelled.Spell(p.Title)
	e.notes.Every = p.Every
	e.notes.Selected = p.Selected
	e.notes.Inexact = p.Inexact
	e.notes.InexactValue = p.InexactValue
	e.header(p)
	e.locations(p)
	e.samples(p)
	e.times(p.WithBoundedTimes())
	text, err := json.Marshal(e.notes)
	if err != nil {
		return err
	}
	e.EmitNumber(saved.ProfileComment, e.StringID(saved.NotesPrefix+string(text)))
	return nil
}

// An encoder writes each mapping and function when it is first needed.
type encoder struct {
	*saved.Encoder
	mappings  map[*stack.Module]uint64
	functions saved.Functions
	notes     saved.Notes
}

func (e *encoder) header(p *profile.Profile) {
	valueType := func(name, unit string) saved.Message {
		return saved.Message{}.Number(saved.ValueTypeName, e.StringID(name)).Number(saved.ValueTypeUnit, e.StringID(unit))
	}
	e.Emit(saved.ProfileSampleType, valueType("samples", "count"))
	if p.Event == profile.Heap {
		e.Emit(saved.ProfileSampleType, valueType(saved.TypeLive, p.Unit))
		e.Emit(saved.ProfileSampleType, valueType(saved.TypeAllocated, p.Unit))
		e.EmitNumber(saved.ProfileDefaultType, e.StringID(saved.TypeLive))
	} else {
		e.Emit(saved.ProfileSampleType, valueType(p.Event, p.Unit))
	}
	e.Emit(saved.ProfilePeriodType, valueType(p.Event, p.Unit))
	e.EmitNumber(saved.ProfilePeriod, uint64(p.Period))
	e.EmitNumber(saved.ProfileDuration, uint64(p.Duration))
	if !p.Start.IsZero() {
		e.EmitNumber(saved.ProfileTime, uint64(p.Start.UnixNano()))
	}
	e.EmitNumber(saved.ProfileComment, e.StringID(terminal.Text(p.Title)))
	for _, warning := range p.Warnings {
		e.notes.Warnings = append(e.notes.Warnings, e.Respelled.Spell(warning))
		e.EmitNumber(saved.ProfileComment, e.StringID(saved.WarningPrefix+terminal.Text(warning)))
	}

	// pprof takes the first mapping for the program.
	for i := range p.Locations {
		if m := p.Locations[i].Module; m != nil && path.IsAbs(m.Path) && !strings.Contains(path.Base(m.Path), ".so") {
			e.mappingID(m)
			break
		}
	}
}

func (e *encoder) mappingID(m *stack.Module) uint64 {
	id, ok := e.mappings[m]
	if !ok {
		id = uint64(len(e.mappings))
		e.mappings[m] = id
		// The flags keep pprof from naming addresses itself: it would take them for file offsets.
		e.Emit(saved.ProfileMapping, saved.Message{}.Number(saved.MappingID, id).
			Number(saved.MappingStart, m.Base).Number(saved.MappingLimit, m.Base+m.Size).
			Number(saved.MappingFile, e.StringID(m.Path)).Number(saved.MappingBuildID, e.StringID(m.BuildID)).
			Number(saved.MappingHasFunctions, 1).Number(saved.MappingHasFiles, 1).Number(saved.MappingHasLines, 1).Number(saved.MappingHasInlines, 1))
	}
	return id
}

func (e *encoder) functionID(s *stack.Symbol) uint64 {
	id, isNew := e.functions.Add(s)
	if isNew {
		e.EmitFunction(id, s)
		if s.Wrapper {
			e.notes.Wrappers = append(e.notes.Wrappers, id)
		}
		if s.Hidden {
			e.notes.Hidden = append(e.notes.Hidden, id)
		}
		if s.Glue {
			e.notes.Glue = append(e.notes.Glue, id)
		}
	}
	return id
}

func (e *encoder) locations(p *profile.Profile) {
	e.notes.Locations = make([]int, len(p.Locations))
	e.notes.Offsets = make([]int64, 0, len(p.Locations))
	var m, line saved.Message
	var summed []uint64
	for i := range p.Locations {
		l := &p.Locations[i]
		symbols := l.Symbols
		if len(symbols) == 0 {
			// Without a line, pprof would show all of a module's unnamed code as one function.
			frame := stack.Frame{Location: l.Location}
			symbols = []stack.Symbol{{Function: frame.Name()}}
		}
		address := l.ModulePC().Lookup()
		e.notes.Offsets = append(e.notes.Offsets, saved.OffsetOf(address, symbols[len(symbols)-1].Start))
		summed = append(summed[:0], address)
		m = m[:0].Number(saved.LocationID, uint64(i+1)).Number(saved.LocationMapping, e.mappingID(l.Module)).Number(saved.LocationAddress, address)
		for j := range symbols {
			s := &symbols[j]
			id := e.functionID(s)
			summed = append(summed, id)
			line = line[:0].Line(id, s)
			m = m.Nested(saved.LocationLine, line)
			if g := s.Generated; g != nil {
				e.notes.Generated = append(e.notes.Generated, saved.Generated{Location: i + 1, Depth: j, File: e.Respelled.Spell(g.File), Line: g.Line, Column: g.Column})
			}
		}
		e.Emit(saved.ProfileLocation, m)
		line = e.notes.Checksum.Add(summed, line)

		t := saved.Traits{
			Kind: l.Kind, Via: l.Via, Exact: !l.PC.IsReturn(), Unnamed: len(l.Symbols) == 0,
			TailCall: l.TailCall, LostTailCalls: l.LostTailCalls, Async: l.Async, Suspended: l.Suspended, AsyncEnd: l.AsyncEnd,
		}
		e.notes.Locations[i] = slices.Index(e.notes.Traits, t)
		if e.notes.Locations[i] < 0 {
			e.notes.Locations[i] = len(e.notes.Traits)
			e.notes.Traits = append(e.notes.Traits, t)
		}
	}
}

func (e *encoder) samples(p *profile.Profile) {
	var common saved.Message
	for _, key := range slices.Sorted(maps.Keys(p.Labels)) {
		common = append(common, e.label(key, saved.LabelText, e.StringID(p.Labels[key]))...)
	}
	threadLabels := make([]saved.Message, len(p.Threads))
	commands := map[string]uint64{"": 0}
	for i, t := range p.Threads {
		if _, isListed := commands[t.Command]; !isListed {
			commands[t.Command] = uint64(len(commands))
			e.notes.Commands = append(e.notes.Commands, e.Respelled.Spell(t.Command))
		}
		threadLabels[i] = slices.Concat(
			e.label(saved.LabelPID, saved.LabelNumber, uint64(t.PID)), e.label(saved.LabelTID, saved.LabelNumber, uint64(t.TID)),
			e.label(saved.LabelThread, saved.LabelText, e.StringID(t.Name)), e.label(saved.LabelProcess, saved.LabelText, e.StringID(t.Process)),
			e.label(saved.LabelParent, saved.LabelNumber, uint64(t.Parent)), e.label(saved.LabelCommand, saved.LabelNumber, commands[t.Command]),
			e.label(saved.LabelService, saved.LabelText, e.StringID(t.Service)), e.label(saved.LabelContainer, saved.LabelText, e.StringID(t.Container)), common)
	}
	endLabels := map[stack.End]saved.Message{}
	var m, packed saved.Message
	var ids []uint64
	for i, s := range p.Samples {
		packed = packed[:0]
		ids = e.ownFrames(ids[:0], p, i)
		for _, id := range ids {
			packed = protowire.AppendVarint(packed, id)
		}
		m = m[:0].Nested(saved.SampleLocations, packed)
		packed = protowire.AppendVarint(protowire.AppendVarint(packed[:0], uint64(s.Count)), uint64(s.Value))
		if p.Event == profile.Heap {
			packed = protowire.AppendVarint(packed, uint64(s.Allocated))
		}
		if endLabels[s.Stack.End] == nil {
			endLabels[s.Stack.End] = e.label(saved.LabelEnd, saved.LabelText, e.StringID(s.Stack.End.String()))
		}
		m = append(append(m.Nested(saved.SampleValues, packed), endLabels[s.Stack.End]...), threadLabels[s.Thread]...)
		for key, value := range s.Labels.All() {
			m = append(m, e.anyLabel(e.sampleKey(p, key), saved.LabelText, e.StringID(value))...)
		}
		e.Emit(saved.ProfileSample, m)
	}
}

// sampleKey returns how the file spells the key of a program's label, which may be one of ours too.
func (e *encoder) sampleKey(p *profile.Profile, key string) string {
	const prefix = "label."
	spelled := key
	if _, isCommon := p.Labels[key]; isCommon || saved.IsOwnLabel(key) || strings.HasPrefix(key, prefix) {
		spelled = prefix + key
	}
	if e.notes.SampleLabels == nil {
		e.notes.SampleLabels = map[string]string{}
	}
	e.notes.SampleLabels[e.Respelled.Spell(spelled)] = e.Respelled.Spell(key)
	return spelled
}

// label returns a field of a sample, or nothing for a value that is zero or empty.
func (e *encoder) label(key string, field int, value uint64) saved.Message {
	if value == 0 {
		return nil
	}
	return e.anyLabel(key, field, value)
}

func (e *encoder) anyLabel(key string, field int, value uint64) saved.Message {
	return saved.Message{}.Nested(saved.SampleLabel, saved.Message{}.Number(saved.LabelKey, e.StringID(key)).Number(field, value))
}
