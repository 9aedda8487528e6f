package pprof

import "google.golang.org/protobuf/encoding/protowire"

// A message is an encoded protocol buffer. The pprof library encodes only a whole profile held in
// its own model, which takes several times the time and memory (see BenchmarkWrite).
type message []byte

func (m message) number(field int, value uint64) message {
	if value == 0 {
		return m
	}
	return m.anyNumber(field, value)
}

// anyNumber writes even a zero, as an item of a list needs.
func (m message) anyNumber(field int, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, protowire.Number(field), protowire.VarintType), value)
}

func (m message) header(field, length int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, protowire.Number(field), protowire.BytesType), uint64(length))
}

func (m message) nested(field int, inner message) message {
	return append(m.header(field, len(inner)), inner...)
}

func (m message) text(field int, text string) message {
	return append(m.header(field, len(text)), text...)
}

// The fields of profile.proto.
const (
	profileSampleType  = 1
	profileSample      = 2
	profileMapping     = 3
	profileLocation    = 4
	profileFunction    = 5
	profileString      = 6
	profileDropFrames  = 7
	profileKeepFrames  = 8
	profileTime        = 9
	profileDuration    = 10
	profilePeriodType  = 11
	profilePeriod      = 12
	profileComment     = 13
	profileDefaultType = 14
	profileDocURL      = 15

	valueTypeName = 1
	valueTypeUnit = 2

	sampleLocations = 1
	sampleValues    = 2
	sampleLabel     = 3

	labelKey    = 1
	labelText   = 2
	labelNumber = 3
	labelUnit   = 4

	mappingID           = 1
	mappingStart        = 2
	mappingLimit        = 3
	mappingOffset       = 4
	mappingFile         = 5
	mappingBuildID      = 6
	mappingHasFunctions = 7
	mappingHasFiles     = 8
	mappingHasLines     = 9
	mappingHasInlines   = 10

	locationID      = 1
	locationMapping = 2
	locationAddress = 3
	locationLine    = 4

	lineFunction = 1
	lineNumber   = 2
	lineColumn   = 3

	functionID        = 1
	functionName      = 2
	functionLinkage   = 3
	functionFile      = 4
	functionStartLine = 5
)
