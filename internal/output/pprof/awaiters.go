package pprof

import (
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/saved"
)

// ownFrames appends the IDs of the locations that were on a sample's stack. Its awaiters go into the
// notes, since other tools would show them as callers.
func (e *encoder) ownFrames(ids []uint64, p *profile.Profile, sample int) []uint64 {
	for node := p.Samples[sample].Stack.Leaf; node != profile.NoNode; node = p.Nodes[node].Caller {
		location := p.Nodes[node].Location
		if p.Locations[location].Suspended {
			e.noteAwaiter(sample, len(ids), location+1)
		} else {
			ids = append(ids, uint64(location)+1)
		}
	}
	return ids
}

// noteAwaiter keeps one entry for each run of them. A task that runs inside another makes two.
func (e *encoder) noteAwaiter(sample, after int, id int32) {
	runs := e.notes.Awaiters
	if last := len(runs) - 1; last >= 0 && runs[last].Sample == sample && runs[last].After == after {
		runs[last].Locations = append(runs[last].Locations, id)
		return
	}
	e.notes.Awaiters = append(e.notes.Awaiters, saved.Awaiters{Sample: sample, After: after, Locations: []int32{id}})
}
