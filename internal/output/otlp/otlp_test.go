package otlp_test

import (
	"slices"
	"testing"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/protobuf/proto"

	"github.com/truestack-dev/truestack/internal/output/otlp"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
)

func TestRequestsKeepToTheLimitsAndLoseNothing(t *testing.T) {
	shallow := profiletest.Parse("main 1")
	shallow.Samples = slices.Repeat(shallow.Samples, 40_000)
	for name, p := range map[string]*profile.Profile{"many names": profiletest.Large(), "many samples": shallow} {
		p.Warnings = []string{"mappings were lost", "some time was not sampled"}
		requests, err := otlp.Encode(p, otlp.Options{Counts: true})
		if err != nil {
			t.Fatal(err)
		}
		var nanoseconds int64
		for _, encoded := range requests {
			var request collector.ExportProfilesServiceRequest
			if err := proto.Unmarshal(encoded, &request); err != nil {
				t.Fatal(err)
			}
			samples := 0
			for _, resource := range request.ResourceProfiles {
				part := resource.ScopeProfiles[0].Profiles[0]
				samples += len(part.Samples)
				for _, sample := range part.Samples {
					nanoseconds += sample.Values[0] * part.Period
				}
				comment := request.Dictionary.AttributeTable[part.AttributeIndices[0]]
				lines := comment.Value.GetArrayValue().GetValues()
				if request.Dictionary.StringTable[comment.KeyStrindex] != "pprof.profile.comment" || len(lines) != 2 || lines[1].GetStringValue() != p.Warnings[1] {
					t.Errorf("%s: a part has the attribute %v", name, comment)
				}
			}
			if samples > 16_000 || len(encoded) > 1<<20 {
				t.Errorf("%s: a request has %d samples in %d bytes", name, samples, len(encoded))
			}
		}
		if _, want := p.Total(); nanoseconds != want {
			t.Errorf("%s: %d requests hold %d ns of %d", name, len(requests), nanoseconds, want)
		}
	}
}
