package profile

import "slices"

// Heap is the event of a profile whose values are live bytes, and whose samples also say how many were allocated.
const Heap = "heap"

// TotalAllocated returns the sum of the samples' Allocated.
func (p *Profile) TotalAllocated() (bytes int64) {
	for i := range p.Samples {
		bytes += p.Samples[i].Allocated
	}
	return bytes
}

// WithoutFreed returns a profile of a heap without the stacks that hold nothing live, and any other as it is.
func (p *Profile) WithoutFreed() *Profile {
	if p == nil || p.Event != Heap {
		return p
	}
	live := *p
	live.Samples = slices.Clone(p.Samples)
	live.Timeline = slices.Clone(p.Timeline)
	live.keepSamples(func(s *Sample) bool { return s.Value != 0 })
	live.Base = p.Base.WithoutFreed()
	return &live
}
