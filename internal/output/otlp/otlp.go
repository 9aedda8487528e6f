// Package otlp encodes a profile as a request of OpenTelemetry's profiles signal.
package otlp

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	pb "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"
	resource "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	"google.golang.org/protobuf/proto"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Options says how to encode.
type Options struct {
	// Filter's MaxDepth is the store's limit, so markers count against it too.
	Filter  stack.Filter
	Version string // of truestack
	// Counts makes each value a number of periods, with the sample type samples/count. Only that is a
	// CPU profile to Pyroscope. Otherwise values have the period's own type and unit.
	Counts bool
}

// By default Pyroscope refuses more than 16,000 samples, and more than 2 MiB once it has turned a
// request into pprof, which can only be estimated here.
const (
	maxSamples = 16_000
	maxBytes   = 1 << 20
)

// A source is what the samples of one OTLP resource have in common.
type source struct {
	profile.Origin
	process, command string
}

// Encode returns as many ExportProfilesServiceRequests as it takes to keep each within a store's
// limits. The profile's labels become resource attributes, and its warnings comments.
func Encode(p *profile.Profile, options Options) ([][]byte, error) {
	// A process's stacks share names, which each request that has any of them must repeat.
	samples := slices.Clone(p.Samples)
	slices.SortStableFunc(samples, func(a, b profile.Sample) int {
		return cmp.Compare(p.Threads[a.Thread].Process, p.Threads[b.Thread].Process)
	})
	return encodeInParts(p, samples, maxSamples, options)
}

func encodeInParts(p *profile.Profile, samples []profile.Sample, partSize int, options Options) ([][]byte, error) {
	var requests [][]byte
	for part := range slices.Chunk(samples, partSize) {
		request, frames := newRequest(p, part, options)
		encoded, err := proto.Marshal(request)
		if err != nil {
			return nil, err
		}
		// In pprof every sample spells out its frames and its labels.
		const bytesPerFrame, bytesPerSample = 3, 24
		size := len(encoded) + frames*bytesPerFrame + len(part)*bytesPerSample
		if size <= maxBytes || len(part) == 1 {
			requests = append(requests, encoded)
			continue
		}
		pieces := size/maxBytes + 1
		smaller, err := encodeInParts(p, part, (len(part)+pieces-1)/pieces, options)
		if err != nil {
			return nil, err
		}
		requests = append(requests, smaller...)
	}
	return requests, nil
}

// newRequest also returns how many frames the samples have together.
func newRequest(p *profile.Profile, samples []profile.Sample, options Options) (request *collector.ExportProfilesServiceRequest, frames int) {
	d := newDictionary(p, options.Filter)
	request = &collector.ExportProfilesServiceRequest{Dictionary: d.tables}
	profiles := map[source]*pb.Profile{}
	for _, sample := range samples {
		thread := &p.Threads[sample.Thread]
		from := source{thread.Origin, thread.Process, thread.Command}
		if profiles[from] == nil {
			profiles[from] = emptyProfile(p, d, options)
			request.ResourceProfiles = append(request.ResourceProfiles, &pb.ResourceProfiles{
				Resource: resourceOf(from, p.Labels),
				ScopeProfiles: []*pb.ScopeProfiles{{
					Scope:    &common.InstrumentationScope{Name: "truestack", Version: options.Version},
					Profiles: []*pb.Profile{profiles[from]},
				}},
			})
		}
		encoded := d.stack(sample.Stack)
		frames += len(d.tables.StackTable[encoded.index].LocationIndices)
		value := sample.Value
		if options.Counts {
			value = max(1, (value+p.Period/2)/p.Period)
		}
		profiles[from].Samples = append(profiles[from].Samples, &pb.Sample{
			StackIndex: encoded.index,
			Values:     []int64{value},
			AttributeIndices: []int32{
				d.attribute(attribute{key: "process.pid", text: strconv.Itoa(thread.PID), isNumber: true}),
				d.attribute(attribute{key: "thread.name", text: thread.Name}),
				d.attribute(attribute{key: "truestack.end", text: encoded.end.String()}),
			},
		})
	}
	return request, frames
}

func emptyProfile(p *profile.Profile, d *dictionary, options Options) *pb.Profile {
	id := make([]byte, 16) // lets a store tell a resent profile from a new one
	rand.Read(id)
	valueType := &pb.ValueType{TypeStrindex: d.string(p.Event), UnitStrindex: d.string(p.Unit)}
	empty := &pb.Profile{
		SampleType: valueType, PeriodType: valueType, Period: p.Period,
		TimeUnixNano: uint64(p.Start.UnixNano()), DurationNano: uint64(p.Duration), ProfileId: id,
	}
	if options.Counts {
		empty.SampleType = &pb.ValueType{TypeStrindex: d.string("samples"), UnitStrindex: d.string("count")}
	}
	if len(p.Warnings) > 0 {
		empty.AttributeIndices = []int32{d.warnings()}
	}
	return empty
}

func resourceOf(from source, labels map[string]string) *resource.Resource {
	all := map[string]string{"service.name": from.Service, "container.id": from.Container, "process.executable.name": from.process, "process.command_line": from.command}
	maps.Copy(all, labels)
	r := &resource.Resource{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if all[key] != "" {
			r.Attributes = append(r.Attributes, &common.KeyValue{Key: terminal.ValidText(key), Value: textValue(all[key])})
		}
	}
	return r
}

func textValue(text string) *common.AnyValue {
	return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: terminal.ValidText(text)}}
}
