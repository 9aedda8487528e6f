package profile

// PlainSamples is the event of a profile that does not say what it counts.
const PlainSamples = "samples"

// CPUTime is the event of CPU time whose samples cannot be counted in its place.
const CPUTime = "cpu-time"

// CountsSamples reports whether outputs with one number to a stack give the number of samples, as
// is usual for CPU time, and not the sum of their values.
func (p *Profile) CountsSamples() bool {
	return p.Event == "cpu" || p.Event == "" || p.Event == PlainSamples
}

func (p *Profile) isCPU() bool { return p.Event == "cpu" || p.Event == CPUTime }

// MeasuresLike reports whether the values of two profiles can be added and compared.
func (p *Profile) MeasuresLike(other *Profile) bool {
	return p.Unit == other.Unit && (p.Event == other.Event || p.isCPU() && other.isCPU())
}

// Weight returns a sample's one number.
func (p *Profile) Weight(sample *Sample) int64 {
	if p.CountsSamples() {
		return sample.Count
	}
	return sample.Value
}
