package html

import (
	"cmp"
	"encoding/binary"
	"io"
	"slices"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/saved"
	"github.com/truestack-dev/truestack/internal/profile/wait"
	"github.com/truestack-dev/truestack/stack"
)

// How far a stack can be trusted, as page/profile.js has it.
const (
	trustExact = iota
	trustGuessed
	trustTruncated
)

// A marker is a box that is not a frame.
type marker struct{ name, kind string }

var markerKinds = map[string]string{marks.NoFrames: "empty", marks.Guessed: "guessed", marks.Async: "async"}

func (e *encoder) site(frame logical.FrameID) int32 {
	e.shown[frame] = true
	return int32(frame)
}

// writeStacks writes each stack as its difference from the one before.
func (e *encoder) writeStacks(out io.Writer, order []int32) {
	p := e.profile
	// The walk is judged by what it found, however little of that the user wants to see.
	whole, limit := e.stacks, e.filter.MaxDepth
	if limit > 0 {
		unlimited := e.filter
		unlimited.MaxDepth = 0
		whole = logical.New(p, unlimited)
	}
	var isCut bool
	markerOf := func(name string) int32 {
		kind := cmp.Or(markerKinds[name], "truncated")
		if kind == "truncated" && isCut {
			kind = "cut"
		}
		return int32(len(e.shown)) + e.markers.Add(marker{name, kind})
	}
	var sites, previous []int32
	var data []byte
	for _, index := range order {
		sample := &p.Samples[index]
		calls, end := whole.Stack(sample.Stack)
		trust := trustOf(calls, end)
		isCut = logical.ReachesLimit(calls, end, limit)
		if whole != e.stacks {
			calls, end = e.stacks.Stack(sample.Stack)
		}
		sites, previous = logical.AppendPath(previous[:0], calls, end, e.site, markerOf), sites
		shared := 0
		for shared < min(len(sites), len(previous)) && sites[shared] == previous[shared] {
			shared++
		}
		e.nodes += len(sites) - shared
		thread := e.threads.Add(p.Threads[sample.Thread])
		data = appendNumbers(data[:0], int64(thread), int64(e.waitOf(sample)), trust, sample.Count, p.Weight(sample), int64(shared), int64(len(sites)-shared))
		data = appendNumbers(data, sites[shared:]...)
		_, _ = out.Write(data)
	}
}

func trustOf(calls []logical.Call, end stack.End) int64 {
	switch {
	case end != stack.EndComplete:
		return trustTruncated
	case !logical.IsExact(calls, end):
		return trustGuessed
	}
	return trustExact
}

// waitOf returns 0 for a sample that is no wait, or else counts the causes from 1.
func (e *encoder) waitOf(sample *profile.Sample) int32 {
	if !wait.Is(e.profile, sample) {
		return 0
	}
	cause, _ := wait.CauseOf(sample)
	return e.causes.Add(string(cause)) + 1
}

func appendNumbers[T int32 | int64](data []byte, numbers ...T) []byte {
	for _, n := range numbers {
		data = binary.AppendUvarint(data, uint64(max(n, 0)))
	}
	return data
}

// writeTimes writes them as the saved form has them.
func (e *encoder) writeTimes(out io.Writer, order []int32) {
	if !e.hasTimes {
		return
	}
	ticks := saved.GroupTicks(e.profile)
	var data []byte
	for _, index := range order {
		data = ticks.Append(data[:0], index, &e.profile.Samples[index])
		_, _ = out.Write(data)
	}
}

// callerOrder returns the samples' indexes in a depth-first order of the call tree, in which
// neighbours share the most callers. It does not depend on how the nodes are numbered.
func callerOrder(p *profile.Profile) []int32 {
	// Index 0 of these stands for NoNode.
	size := make([]int32, len(p.Nodes)+1)
	for node, n := range slices.Backward(p.Nodes) {
		size[node+1]++
		size[n.Caller+1] += size[node+1]
	}
	position, taken := make([]int32, len(size)), make([]int32, len(size))
	for _, s := range p.Samples {
		for node := s.Stack.Leaf; node != profile.NoNode && position[node+1] == 0; node = p.Nodes[node].Caller {
			caller := p.Nodes[node].Caller
			position[node+1] = 1 + taken[caller+1]
			taken[caller+1] += size[node+1]
		}
	}
	// So far each position is counted from the caller's.
	for node, n := range p.Nodes {
		position[node+1] += position[n.Caller+1]
	}
	keys := make([]int64, len(p.Samples))
	for i, s := range p.Samples {
		keys[i] = int64(position[s.Stack.Leaf+1])<<32 | int64(i)
	}
	slices.Sort(keys)
	order := make([]int32, len(keys))
	for i, key := range keys {
		order[i] = int32(key)
	}
	return order
}
