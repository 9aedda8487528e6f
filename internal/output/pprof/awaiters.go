package pprof

import (
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/saved"
)

// ownFrames appends the IDs of the locations that were on a sample's stack. Its awaiters go into the
// notes, since other tools would show them as callers.
func (e *encoder) ownFrames(ids []uint64, p *profile.Profile, sample int) []uint64 {
	awaiters := saved.Awaiters{Sample: sample}
	for node := p.Samples[sample].Stack.Leaf; node != profile.NoNode; node = p.Nodes[node].Caller {
		location := p.Nodes[node].Location
		if !p.Locations[location].Suspended {
			ids = append(ids, uint64(location)+1)
			continue
		}
		awaiters.After = len(ids)
		awaiters.Locations = append(awaiters.Locations, location+1)
	}
	if len(awaiters.Locations) > 0 {
		e.notes.Awaiters = append(e.notes.Awaiters, awaiters)
	}
	return ids
}
