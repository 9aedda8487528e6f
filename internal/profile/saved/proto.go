package saved

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/truestack-dev/truestack/stack"
)

// A Message is an encoded protocol buffer. The pprof library encodes only a whole profile held in
// its own model, which takes several times the time and memory (see BenchmarkWrite in output/pprof).
type Message []byte

// Number appends a field, unless it is zero.
func (m Message) Number(field int, value uint64) Message {
	if value == 0 {
		return m
	}
	return m.AnyNumber(field, value)
}

// AnyNumber appends even a zero, as an item of a list needs.
func (m Message) AnyNumber(field int, value uint64) Message {
	return protowire.AppendVarint(m.tag(field, protowire.VarintType), value)
}

// Nested appends a message as a field.
func (m Message) Nested(field int, inner Message) Message {
	return protowire.AppendBytes(m.tag(field, protowire.BytesType), inner)
}

// Header appends the start of a field whose bytes are written apart.
func (m Message) Header(field, length int) Message {
	return protowire.AppendVarint(m.tag(field, protowire.BytesType), uint64(length))
}

// Line appends the fields of a location's line.
func (m Message) Line(function uint64, s *stack.Symbol) Message {
	return m.Number(LineFunction, function).Number(LineNumber, uint64(s.Line)).Number(LineColumn, uint64(s.Column))
}

func (m Message) tag(field int, kind protowire.Type) []byte {
	return protowire.AppendTag(m, protowire.Number(field), kind)
}

// The fields of profile.proto.
const (
	ProfileSampleType  = 1
	ProfileSample      = 2
	ProfileMapping     = 3
	ProfileLocation    = 4
	ProfileFunction    = 5
	ProfileString      = 6
	ProfileDropFrames  = 7
	ProfileKeepFrames  = 8
	ProfileTime        = 9
	ProfileDuration    = 10
	ProfilePeriodType  = 11
	ProfilePeriod      = 12
	ProfileComment     = 13
	ProfileDefaultType = 14
	ProfileDocURL      = 15

	ValueTypeName = 1
	ValueTypeUnit = 2

	SampleLocations = 1
	SampleValues    = 2
	SampleLabel     = 3

	LabelKey    = 1
	LabelText   = 2
	LabelNumber = 3
	LabelUnit   = 4

	MappingID           = 1
	MappingStart        = 2
	MappingLimit        = 3
	MappingOffset       = 4
	MappingFile         = 5
	MappingBuildID      = 6
	MappingHasFunctions = 7
	MappingHasFiles     = 8
	MappingHasLines     = 9
	MappingHasInlines   = 10

	LocationID      = 1
	LocationMapping = 2
	LocationAddress = 3
	LocationLine    = 4

	LineFunction = 1
	LineNumber   = 2
	LineColumn   = 3

	FunctionID        = 1
	FunctionName      = 2
	FunctionLinkage   = 3
	FunctionFile      = 4
	FunctionStartLine = 5
)
