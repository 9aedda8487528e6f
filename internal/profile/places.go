package profile

import (
	"sort"

	"github.com/truestack-dev/truestack/stack"
)

// A placed is a location in one process.
type placed struct{ pid, location int32 }

type biasSince struct{ time, bias uint64 }

// NotePlaces remembers where the trace that was last interned lay in its process, if all times are kept.
func (b *Builder) NotePlaces(pid int, time uint64, trace *stack.Trace) {
	if b.Timing != AllTimes {
		return
	}
	p := b.profile
	if p.biases == nil {
		p.biases = map[placed][]biasSince{}
	}
	for depth := range trace.Locations {
		key := placed{int32(pid), p.Nodes[b.lastPath[depth].node].Location}
		bias := trace.Locations[len(trace.Locations)-1-depth].Bias
		if history := p.biases[key]; len(history) == 0 || history[len(history)-1].bias != bias {
			p.biases[key] = append(history, biasSince{time, bias})
		}
	}
}

// StackAt is like Stack for a tick's stack. Its pcs are the process's own, where those are known.
func (p *Profile) StackAt(tick Tick, filter stack.Filter, scratch []stack.Frame) stack.Stack {
	frames := scratch[:0]
	sample := &p.Samples[tick.Sample]
	for node := sample.Stack.Leaf; node != NoNode; node = p.Nodes[node].Caller {
		index := p.Nodes[node].Location
		l := p.Locations[index]
		if history := p.biasesOf(int32(p.Threads[sample.Thread].PID), index); len(history) > 0 {
			later := sort.Search(len(history), func(i int) bool { return history[i].time > tick.Time })
			l.Bias = history[max(later-1, 0)].bias
			l.PC = l.PC.Shifted(l.Bias)
		}
		frames = l.AppendFrames(frames, l.Symbols)
	}
	return filter.Apply(stack.Stack{Frames: frames, End: sample.Stack.End})
}

func (p *Profile) biasesOf(pid, location int32) []biasSince {
	for _, other := range p.loadedWith[location] {
		if history := p.biases[placed{pid, other}]; len(history) > 0 {
			return history
		}
	}
	return p.biases[placed{pid, location}]
}
