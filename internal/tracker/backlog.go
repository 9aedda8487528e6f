package tracker

import (
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A backlog holds the samples that are queued. The bytes of their regions are still the source's.
type backlog struct {
	samples []capture.Sample
	kernel  []uint64
	anchors []unwind.Anchor
	regions []unwind.Region
}

// keep returns a copy that is valid until empty. The sample must be one that [Tracker.mayWait] allows.
func (b *backlog) keep(sample *capture.Sample) *capture.Sample {
	b.samples = append(b.samples, *sample)
	kept := &b.samples[len(b.samples)-1]
	kept.Kernel = copyInto(&b.kernel, sample.Kernel)
	kept.Snapshot.Anchors = copyInto(&b.anchors, sample.Snapshot.Anchors)
	kept.Snapshot.Regions = copyInto(&b.regions, sample.Snapshot.Regions)
	return kept
}

func copyInto[T any](store *[]T, values []T) []T {
	start := len(*store)
	*store = append(*store, values...)
	end := len(*store)
	return (*store)[start:end:end]
}

func (b *backlog) empty() {
	*b = backlog{b.samples[:0], b.kernel[:0], b.anchors[:0], b.regions[:0]}
}
