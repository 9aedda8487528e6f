package tracker

import (
	"reflect"
	"testing"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/unwind"
)

func TestBacklogSharesNoListWithTheSource(t *testing.T) {
	made := func(n uint64) *capture.Sample {
		return &capture.Sample{Kernel: []uint64{n}, Snapshot: unwind.Snapshot{Time: n, Anchors: []unwind.Anchor{{Value: n}}, Regions: []unwind.Region{{Addr: n}}}}
	}
	var b backlog
	var kept []*capture.Sample
	for n := range uint64(100) {
		sample := made(n)
		kept = append(kept, b.keep(sample))
		clear(sample.Kernel)
		clear(sample.Snapshot.Anchors)
		clear(sample.Snapshot.Regions)
	}
	for n, sample := range kept {
		if !reflect.DeepEqual(sample, made(uint64(n))) {
			t.Errorf("sample %d became %+v", n, sample)
		}
	}
}
