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
	"github.com/truestack-dev/truestack/internal/profile/hashindex"
	"github.com/truestack-dev/truestack/stack"
)

// Write writes the whole profile, compressed.
func Write(w io.Writer, p *profile.Profile) error {
	if p.Original != nil {
		return p.Original.Write(w, p)
	}
	return compress(w, func(out *bufio.Writer) error { return encode(out, p) })
}

// compress leaves it to the writer that it gives fill to keep the first error.
func compress(w io.Writer, fill func(*bufio.Writer) error) error {
	file := bufio.NewWriterSize(w, 32<<10) // the compressor writes a few hundred bytes at a time
	zipped, err := gzip.NewWriterLevel(file, gzip.BestSpeed)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(zipped, 32<<10)
	return cmp.Or(fill(out), out.Flush(), zipped.Close(), file.Flush())
}

func encode(out *bufio.Writer, p *profile.Profile) error {
	e := encoder{
		out:      out,
		strings:  map[string]uint64{},
		mappings: map[*stack.Module]uint64{nil: 0},
		notes:    notes{Version: version, Lost: p.Lost, Unchecked: p.Unchecked, Traits: []traits{}, Respelled: map[string][]byte{}},
	}
	e.notes.Title = e.notes.spell(p.Title)
	e.stringID("") // the format wants it first
	e.header(p)
	e.locations(p)
	e.samples(p)
	text, err := json.Marshal(e.notes)
	if err != nil {
		return err
	}
	e.emitNumber(profileComment, e.stringID(notesPrefix+string(text)))
	return nil
}

// An encoder streams a profile. Repeated fields may be interleaved, so each string, mapping and
// function goes out when it is first needed. Its writer keeps the first error for Flush.
type encoder struct {
	out         *bufio.Writer
	strings     map[string]uint64
	stringCount uint64
	mappings    map[*stack.Module]uint64
	functions   functionTable
	notes       notes
}

type function struct {
	name, linkage, file string
	startLine           int
	wrapper             bool
}

func functionOf(s *stack.Symbol) function {
	return function{s.Function, s.Linkage, s.File, s.StartLine, s.Wrapper}
}

// A functionTable numbers distinct functions from 1.
type functionTable struct {
	symbols []*stack.Symbol // the first of each
	index   hashindex.Index
}

func (t *functionTable) add(s *stack.Symbol) (id uint64, isNew bool) {
	f := functionOf(s)
	hash := hashindex.Of(f)
	number, found := t.index.Find(hash, func(i int32) bool { return functionOf(t.symbols[i]) == f })
	if !found {
		number, t.symbols = t.index.Add(hash), append(t.symbols, s)
	}
	return uint64(number) + 1, !found
}

func (e *encoder) emit(field int, m message) {
	_, _ = e.out.Write(message(e.out.AvailableBuffer()).nested(field, m))
}

func (e *encoder) emitNumber(field int, value uint64) {
	_, _ = e.out.Write(message(e.out.AvailableBuffer()).number(field, value))
}

func (e *encoder) stringID(s string) uint64 {
	id, ok := e.strings[s]
	if !ok {
		id = e.newString(s)
		e.strings[s] = id
	}
	return id
}

func (e *encoder) newString(s string) uint64 {
	_, _ = e.out.Write(message(e.out.AvailableBuffer()).text(profileString, e.notes.spell(s)))
	e.stringCount++
	return e.stringCount - 1
}

// nameID does not look for an equal string: a new function's names are nearly always new too.
func (e *encoder) nameID(name string) uint64 {
	if name == "" {
		return 0
	}
	return e.newString(name)
}

func (e *encoder) header(p *profile.Profile) {
	valueType := func(name, unit string) message {
		return message{}.number(valueTypeName, e.stringID(name)).number(valueTypeUnit, e.stringID(unit))
	}
	e.emit(profileSampleType, valueType("samples", "count"))
	e.emit(profileSampleType, valueType(p.Event, p.Unit))
	e.emit(profilePeriodType, valueType(p.Event, p.Unit))
	e.emitNumber(profilePeriod, uint64(p.Period))
	e.emitNumber(profileDuration, uint64(p.Duration))
	if !p.Start.IsZero() {
		e.emitNumber(profileTime, uint64(p.Start.UnixNano()))
	}
	e.emitNumber(profileComment, e.stringID(terminal.Text(p.Title)))
	for _, warning := range p.Warnings {
		e.notes.Warnings = append(e.notes.Warnings, e.notes.spell(warning))
		e.emitNumber(profileComment, e.stringID(warningPrefix+terminal.Text(warning)))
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
		e.emit(profileMapping, message{}.number(mappingID, id).
			number(mappingStart, m.Base).number(mappingLimit, m.Base+m.Size).
			number(mappingFile, e.stringID(m.Path)).number(mappingBuildID, e.stringID(m.BuildID)).
			number(mappingHasFunctions, 1).number(mappingHasFiles, 1).number(mappingHasLines, 1).number(mappingHasInlines, 1))
	}
	return id
}

func (e *encoder) functionID(s *stack.Symbol) uint64 {
	id, isNew := e.functions.add(s)
	if isNew {
		e.function(id, s)
		if s.Wrapper {
			e.notes.Wrappers = append(e.notes.Wrappers, id)
		}
	}
	return id
}

func (e *encoder) function(id uint64, s *stack.Symbol) {
	e.emit(profileFunction, make(message, 0, 64).number(functionID, id).
		number(functionName, e.nameID(s.Function)).number(functionLinkage, e.nameID(s.Linkage)).
		number(functionFile, e.stringID(s.File)).number(functionStartLine, uint64(s.StartLine)))
}

func (m message) line(function uint64, s *stack.Symbol) message {
	return m.number(lineFunction, function).number(lineNumber, uint64(s.Line)).number(lineColumn, uint64(s.Column))
}

func (e *encoder) locations(p *profile.Profile) {
	e.notes.Locations, e.notes.Offsets = make([]int, len(p.Locations)), make([]int64, 0, len(p.Locations))
	var m, line message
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
		e.notes.Offsets = append(e.notes.Offsets, offsetOf(address, symbols[len(symbols)-1].Start))
		summed = append(summed[:0], address)
		m = m[:0].number(locationID, uint64(i+1)).number(locationMapping, e.mappingID(l.Module)).number(locationAddress, address)
		for j := range symbols {
			s := &symbols[j]
			id := e.functionID(s)
			summed = append(summed, id)
			line = line[:0].line(id, s)
			m = m.nested(locationLine, line)
		}
		e.emit(profileLocation, m)
		line = e.notes.Checksum.add(summed, line)

		t := traits{Kind: l.Kind, Via: l.Via, Exact: !l.PC.IsReturn(), Unnamed: len(l.Symbols) == 0}
		e.notes.Locations[i] = slices.Index(e.notes.Traits, t)
		if e.notes.Locations[i] < 0 {
			e.notes.Locations[i] = len(e.notes.Traits)
			e.notes.Traits = append(e.notes.Traits, t)
		}
	}
}

func (e *encoder) samples(p *profile.Profile) {
	var common message
	for _, key := range slices.Sorted(maps.Keys(p.Labels)) {
		common = append(common, e.label(key, labelText, e.stringID(p.Labels[key]))...)
	}
	threadLabels := make([]message, len(p.Threads))
	for i, t := range p.Threads {
		threadLabels[i] = slices.Concat(
			e.label(labelPID, labelNumber, uint64(t.PID)), e.label(labelTID, labelNumber, uint64(t.TID)),
			e.label(labelThread, labelText, e.stringID(t.Name)), e.label(labelProcess, labelText, e.stringID(t.Process)),
			e.label(labelService, labelText, e.stringID(t.Service)), e.label(labelContainer, labelText, e.stringID(t.Container)), common)
	}
	endLabels := map[stack.End]message{}
	var m, packed message
	for _, s := range p.Samples {
		packed = packed[:0]
		for node := s.Stack.Leaf; node != profile.NoNode; node = p.Nodes[node].Caller {
			packed = protowire.AppendVarint(packed, uint64(p.Nodes[node].Location)+1)
		}
		m = m[:0].nested(sampleLocations, packed)
		packed = protowire.AppendVarint(protowire.AppendVarint(packed[:0], uint64(s.Count)), uint64(s.Value))
		if endLabels[s.Stack.End] == nil {
			endLabels[s.Stack.End] = e.label(labelEnd, labelText, e.stringID(s.Stack.End.String()))
		}
		m = append(append(m.nested(sampleValues, packed), endLabels[s.Stack.End]...), threadLabels[s.Thread]...)
		e.emit(profileSample, m)
	}
}

// label returns a field of a sample, or nothing for a value that is zero or empty.
func (e *encoder) label(key string, field int, value uint64) message {
	if value == 0 {
		return nil
	}
	return message{}.nested(sampleLabel, message{}.number(labelKey, e.stringID(key)).number(field, value))
}
