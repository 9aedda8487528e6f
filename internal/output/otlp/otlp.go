// Package otlp encodes a profile as a request of OpenTelemetry's profiles signal.
package otlp

import (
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
}

// A source is what the samples of one OTLP resource have in common.
type source struct {
	profile.Origin
	process string
}

// Encode returns an ExportProfilesServiceRequest. The profile's labels become resource attributes.
func Encode(p *profile.Profile, options Options) ([]byte, error) {
	d := newDictionary(p, options.Filter)
	request := &collector.ExportProfilesServiceRequest{Dictionary: d.tables}
	profiles := map[source]*pb.Profile{}
	for _, sample := range p.Samples {
		thread := &p.Threads[sample.Thread]
		from := source{thread.Origin, thread.Process}
		if profiles[from] == nil {
			profiles[from] = emptyProfile(p, d)
			request.ResourceProfiles = append(request.ResourceProfiles, &pb.ResourceProfiles{
				Resource: resourceOf(from, p.Labels),
				ScopeProfiles: []*pb.ScopeProfiles{{
					Scope:    &common.InstrumentationScope{Name: "truestack", Version: options.Version},
					Profiles: []*pb.Profile{profiles[from]},
				}},
			})
		}
		encoded := d.stack(sample.Stack)
		profiles[from].Samples = append(profiles[from].Samples, &pb.Sample{
			StackIndex: encoded.index,
			Values:     []int64{sample.Value},
			AttributeIndices: []int32{
				d.attribute(attribute{key: "process.pid", text: strconv.Itoa(thread.PID), isNumber: true}),
				d.attribute(attribute{key: "thread.name", text: thread.Name}),
				d.attribute(attribute{key: "truestack.end", text: encoded.end.String()}),
			},
		})
	}
	return proto.Marshal(request)
}

func emptyProfile(p *profile.Profile, d *dictionary) *pb.Profile {
	id := make([]byte, 16) // lets a store tell a resent profile from a new one
	rand.Read(id)
	valueType := &pb.ValueType{TypeStrindex: d.string(p.Event), UnitStrindex: d.string(p.Unit)}
	return &pb.Profile{
		SampleType: valueType, PeriodType: valueType, Period: p.Period,
		TimeUnixNano: uint64(p.Start.UnixNano()), DurationNano: uint64(p.Duration), ProfileId: id,
	}
}

func resourceOf(from source, labels map[string]string) *resource.Resource {
	all := map[string]string{"service.name": from.Service, "container.id": from.Container, "process.executable.name": from.process}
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
