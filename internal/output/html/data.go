package html

import (
	"bufio"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// about is the small part of the data. page/data.js describes all of it.
type about struct {
	Event    string   `json:"event"`
	Unit     string   `json:"unit"`
	Period   int64    `json:"period"`
	Start    string   `json:"start"`
	Duration int64    `json:"duration"`
	Samples  int64    `json:"samples"`
	Lost     uint64   `json:"lost"`
	Threads  []thread `json:"threads"`
}

type thread struct {
	PID     int    `json:"pid"`
	TID     int    `json:"tid"`
	Name    string `json:"name"`
	Process string `json:"process"`
}

// A function's texts are indexes into the strings.
type function struct{ name, file, module, kind, inlined int32 }

// A site is a line of a function.
type site struct{ function, line int32 }

// An encoder numbers things in order of first use, so that equal profiles give equal pages.
type encoder struct {
	stacks    *logical.Stacks
	strings   logical.Numbering[string]
	threads   logical.Numbering[profile.Thread]
	functions *logical.Table[function]
	sites     []site
	byFrame   []int32          // a site's number plus one
	markers   map[string]int32 // sites by name
}

// writeData writes JSON with no "<" in it, so that no name can end the script element.
func writeData(out *bufio.Writer, p *profile.Profile, filter stack.Filter) error {
	e := &encoder{stacks: logical.New(p, filter), markers: map[string]int32{}}
	e.functions = logical.NewTable(e.stacks, e.function)
	e.sites, e.byFrame = make([]site, 0, e.stacks.FrameCount()), make([]int32, e.stacks.FrameCount())

	_, _ = out.WriteString(`{"stacks":[`)
	e.writeStacks(out, p)
	_, _ = out.WriteString("],\n\"sites\":[")
	for i, s := range e.sites {
		writeNumbers(out, i == 0, s.function, s.line)
	}
	_, _ = out.WriteString("],\n\"functions\":[")
	for i, f := range e.functions.Values {
		writeNumbers(out, i == 0, f.name, f.file, f.module, f.kind, f.inlined)
	}
	_, _ = out.WriteString("],\n\"strings\":[")
	values := json.NewEncoder(out)
	for i, s := range e.strings.Values {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		if err := values.Encode(terminal.Text(s)); err != nil {
			return err
		}
	}
	_, _ = out.WriteString("],\n\"about\":")
	return cmp.Or(values.Encode(e.about(p)), out.WriteByte('}'))
}

func writeNumbers[T int32 | int64](out *bufio.Writer, first bool, numbers ...T) {
	text := out.AvailableBuffer()
	for i, n := range numbers {
		if i > 0 || !first {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(n), 10)
	}
	_, _ = out.Write(text)
}

func (e *encoder) function(from *logical.Function) function {
	module := ""
	if from.Module != nil {
		module = from.Module.Path
	}
	f := function{name: e.strings.Add(from.Name), file: e.strings.Add(from.File), module: e.strings.Add(module), kind: e.strings.Add(from.Kind.String())}
	if from.Inlined {
		f.inlined = 1
	}
	return f
}

func (e *encoder) site(frame logical.FrameID) int32 {
	if e.byFrame[frame] == 0 {
		e.sites = append(e.sites, site{e.functions.Of(frame), e.stacks.Line(frame)})
		e.byFrame[frame] = int32(len(e.sites))
	}
	return e.byFrame[frame] - 1
}

// marker returns the site of a box that is not a frame.
func (e *encoder) marker(name, kind string) int32 {
	index, ok := e.markers[name]
	if !ok {
		none := e.strings.Add("")
		f := function{name: e.strings.Add(name), file: none, module: none, kind: e.strings.Add(kind)}
		index = int32(len(e.sites))
		e.markers[name] = index
		e.sites = append(e.sites, site{function: e.functions.Add(f)})
	}
	return index
}

// writeStacks writes each stack as its difference from the one before.
func (e *encoder) writeStacks(out *bufio.Writer, p *profile.Profile) {
	var sites, previous []int32
	for i, index := range callerOrder(p) {
		sample := &p.Samples[index]
		calls, end := e.stacks.Stack(sample.Stack)
		sites, previous = previous[:0], sites
		if end != stack.EndComplete {
			sites = append(sites, e.marker("[truncated: "+end.String()+"]", "truncated"))
		} else if len(calls) == 0 {
			sites = append(sites, e.marker("[no frames]", "empty"))
		}
		for _, call := range calls {
			sites = append(sites, e.site(call.Frame))
			if call.Guessed {
				sites = append(sites, e.marker("[guessed]", "guessed"))
			}
		}
		shared := 0
		for shared < min(len(sites), len(previous)) && sites[shared] == previous[shared] {
			shared++
		}
		thread := e.threads.Add(p.Threads[sample.Thread])
		writeNumbers(out, i == 0, int64(thread), logical.Weight(p, sample), int64(shared), int64(len(sites)-shared))
		writeNumbers(out, false, sites[shared:]...)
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
	order := make([]int32, len(p.Samples))
	for i, s := range p.Samples {
		order[i] = int32(i)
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
	slices.SortFunc(order, func(a, b int32) int {
		return cmp.Or(cmp.Compare(position[p.Samples[a].Stack.Leaf+1], position[p.Samples[b].Stack.Leaf+1]), cmp.Compare(a, b))
	})
	return order
}

func (e *encoder) about(p *profile.Profile) about {
	a := about{Event: terminal.Text(p.Event), Unit: terminal.Text(p.Unit), Duration: int64(p.Duration), Lost: p.Lost, Threads: []thread{}}
	a.Samples, _ = p.Total()
	if logical.CountsSamples(p) {
		if a.Unit = "samples"; p.Unit == "nanoseconds" {
			a.Period = p.Period
		}
	}
	if !p.Start.IsZero() {
		a.Start = p.Start.UTC().Format(time.RFC3339)
	}
	for _, t := range e.threads.Values {
		a.Threads = append(a.Threads, thread{t.PID, t.TID, terminal.Text(t.Name), terminal.Text(t.Process)})
	}
	return a
}
