package profile

// PlainSamples is the event of a profile that does not say what it counts.
const PlainSamples = "samples"

// CountsSamples reports whether outputs with one number to a stack give the number of samples, as
// is usual for CPU time, and not the sum of their values.
func (p *Profile) CountsSamples() bool {
	return p.Event == "cpu" || p.Event == "" || p.Event == PlainSamples
}

// Weight returns a sample's one number.
func (p *Profile) Weight(sample *Sample) int64 {
	if p.CountsSamples() {
		return sample.Count
	}
	return sample.Value
}
