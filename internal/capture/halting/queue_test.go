//go:build linux

package halting

import (
	"math"
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/unwind"
)

func TestQueueCountsWhatFindsNoRoom(t *testing.T) {
	var q queue
	half := []unwind.Region{{Data: make([]byte, maxQueued/2)}}
	add := func(at uint64, times int) {
		q.addSample(&capture.Sample{Snapshot: unwind.Snapshot{Time: at, Regions: half}}, times)
	}
	var times []uint64
	drain := func(until uint64) {
		q.Mark()
		q.Drain(until, func(sample *capture.Sample) { times = append(times, sample.Snapshot.Time) })
	}
	add(20, 1)
	add(10, 2)
	add(30, 5)
	drain(15)
	add(18, 1)
	drain(math.MaxUint64)
	if want := []uint64{10, 10, 18, 20}; !slices.Equal(times, want) || q.Lost() != 5 {
		t.Errorf("got samples at %v and %d lost, want %v and 5", times, q.Lost(), want)
	}
}
