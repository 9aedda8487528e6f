package pprof

import (
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/saved"
)

// times writes them apart from the samples, where they compress better.
func (e *encoder) times(p *profile.Profile) {
	if !p.HasTimes() {
		return
	}
	const fieldSize = 1 << 20
	ticks := saved.GroupTicks(p)
	var data []byte
	for i := range p.Samples {
		data = ticks.Append(data, int32(i), &p.Samples[i])
		if len(data) >= fieldSize || i == len(p.Samples)-1 {
			e.Emit(saved.ProfileTimes, data)
			data = data[:0]
		}
	}
	e.notes.Times = &saved.Times{First: p.Timeline[0].Time, Start: p.StartTime, Step: uint64(saved.TimeStep), Grain: int64(p.Grain)}
}
