package otlp

import (
	"encoding/binary"
	"strconv"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	pb "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A dictionary fills the tables that a request's profiles share, with each value once.
type dictionary struct {
	profile *profile.Profile
	filter  stack.Filter
	tables  *pb.ProfilesDictionary

	strings    map[string]int32
	attributes map[attribute]int32
	mappings   map[*stack.Module]int32
	functions  map[stack.Symbol]int32
	locations  map[locationKey]int32
	stackLists map[string]int32
	stacks     map[profile.StackID]encodedStack
	frames     []stack.Frame
}

type attribute struct {
	key, text string
	isNumber  bool
}

type locationKey struct {
	stack.Location
	lines string
}

type encodedStack struct {
	index int32
	end   stack.End
}

func newDictionary(p *profile.Profile, filter stack.Filter) *dictionary {
	return &dictionary{
		profile: p, filter: filter,
		// The protocol wants the zero value first in every table.
		tables: &pb.ProfilesDictionary{
			MappingTable: []*pb.Mapping{{}}, LocationTable: []*pb.Location{{}}, FunctionTable: []*pb.Function{{}},
			LinkTable: []*pb.Link{{}}, StringTable: []string{""}, AttributeTable: []*pb.KeyValueAndUnit{{}}, StackTable: []*pb.Stack{{}},
		},
		strings: map[string]int32{"": 0}, attributes: map[attribute]int32{}, mappings: map[*stack.Module]int32{nil: 0},
		functions: map[stack.Symbol]int32{}, locations: map[locationKey]int32{},
		stackLists: map[string]int32{}, stacks: map[profile.StackID]encodedStack{},
	}
}

func intern[Key comparable, Entry any](indexes map[Key]int32, table *[]Entry, key Key, create func() Entry) int32 {
	index, ok := indexes[key]
	if !ok {
		entry := create()
		index, *table = int32(len(*table)), append(*table, entry)
		indexes[key] = index
	}
	return index
}

func (d *dictionary) string(s string) int32 {
	return intern(d.strings, &d.tables.StringTable, s, func() string { return terminal.ValidText(s) })
}

func (d *dictionary) attribute(a attribute) int32 {
	return intern(d.attributes, &d.tables.AttributeTable, a, func() *pb.KeyValueAndUnit {
		value := textValue(a.text)
		if number, err := strconv.ParseInt(a.text, 10, 64); a.isNumber && err == nil {
			value.Value = &common.AnyValue_IntValue{IntValue: number}
		}
		return &pb.KeyValueAndUnit{KeyStrindex: d.string(a.key), Value: value}
	})
}

// warnings returns the attribute that OpenTelemetry's conventions have for a profile's comments.
func (d *dictionary) warnings() int32 {
	const key = "pprof.profile.comment"
	return intern(d.attributes, &d.tables.AttributeTable, attribute{key: key}, func() *pb.KeyValueAndUnit {
		list := &common.ArrayValue{}
		for _, warning := range d.profile.Warnings {
			list.Values = append(list.Values, textValue(warning))
		}
		return &pb.KeyValueAndUnit{KeyStrindex: d.string(key), Value: &common.AnyValue{Value: &common.AnyValue_ArrayValue{ArrayValue: list}}}
	})
}

func (d *dictionary) mapping(m *stack.Module) int32 {
	return intern(d.mappings, &d.tables.MappingTable, m, func() *pb.Mapping {
		mapping := &pb.Mapping{MemoryStart: m.Base, MemoryLimit: m.Base + m.Size, FilenameStrindex: d.string(m.Path)}
		if m.BuildID != "" {
			mapping.AttributeIndices = []int32{d.attribute(attribute{key: "process.executable.build_id.gnu", text: m.BuildID})}
		}
		return mapping
	})
}

func (d *dictionary) function(frame *stack.Frame) int32 {
	f := stack.Symbol{Function: frame.Name(), Linkage: frame.Linkage, File: frame.File, StartLine: frame.StartLine}
	return intern(d.functions, &d.tables.FunctionTable, f, func() *pb.Function {
		return &pb.Function{
			NameStrindex: d.string(f.Function), SystemNameStrindex: d.string(f.Linkage),
			FilenameStrindex: d.string(f.File), StartLine: int64(f.StartLine),
		}
	})
}

// location takes the logical frames of one physical frame.
func (d *dictionary) location(frames ...stack.Frame) int32 {
	var lines []byte
	for i := range frames {
		lines = binary.AppendVarint(lines, int64(d.function(&frames[i])))
	}
	at := frames[0].Location
	at.Via = 0
	return intern(d.locations, &d.tables.LocationTable, locationKey{at, string(lines)}, func() *pb.Location {
		location := &pb.Location{MappingIndex: d.mapping(at.Module), Address: at.PC.Lookup()}
		for i := range frames {
			frame := &frames[i]
			location.Lines = append(location.Lines, &pb.Line{FunctionIndex: d.function(frame), Line: int64(frame.Line), Column: int64(frame.Column)})
		}
		return location
	})
}

// marker draws as a frame what a store has no field for.
func (d *dictionary) marker(name string) int32 {
	return d.location(stack.Frame{Symbol: stack.Symbol{Function: name}})
}

func (d *dictionary) stack(id profile.StackID) encodedStack {
	if known, ok := d.stacks[id]; ok {
		return known
	}
	s := cutToFit(d.profile.Stack(id, d.filter, d.frames), d.filter.MaxDepth)
	d.frames = s.Frames
	var list []int32
	for rest := s.Frames; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n-1].Inlined && rest[n].PC == rest[0].PC && rest[n].Module == rest[0].Module && rest[n].Kind == rest[0].Kind && markersOf(&rest[n]) == 0 {
			n++
		}
		if rest[0].Guessed {
			list = append(list, d.marker(marks.Guessed))
		}
		if rest[0].Async {
			list = append(list, d.marker(marks.Async))
		}
		list, rest = append(list, d.location(rest[:n]...)), rest[n:]
	}
	if s.End != stack.EndComplete {
		list = append(list, d.marker(marks.Truncated(s.End)))
	} else if len(list) == 0 {
		list = append(list, d.marker(marks.NoFrames))
	}
	key, _ := binary.Append(nil, binary.LittleEndian, list) // it fails only for a type of no fixed size
	index := intern(d.stackLists, &d.tables.StackTable, string(key), func() *pb.Stack { return &pb.Stack{LocationIndices: list} })
	d.stacks[id] = encodedStack{index, s.End}
	return d.stacks[id]
}

// markersOf counts those that stand between a frame and its callee.
func markersOf(f *stack.Frame) (count int) {
	if f.Guessed {
		count++
	}
	if f.Async {
		count++
	}
	return count
}

// cutToFit cuts the root end until the frames and their markers are within the limit, if there is
// one. A store that had to cut the stack itself might take off the leaf, and would leave no mark.
func cutToFit(s stack.Stack, limit int) stack.Stack {
	size := len(s.Frames)
	for i := range s.Frames {
		size += markersOf(&s.Frames[i])
	}
	if limit == 0 || size < limit || size == limit && s.End == stack.EndComplete {
		return s
	}
	for size >= limit && len(s.Frames) > 1 {
		last := len(s.Frames) - 1
		size -= 1 + markersOf(&s.Frames[last])
		s.Frames, s.End = s.Frames[:last], stack.EndDepthLimit
	}
	return s
}
