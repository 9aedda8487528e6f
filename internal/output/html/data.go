package html

import (
	"bufio"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/marks"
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

	Unchecked bool     `json:"unchecked"`
	Warnings  []string `json:"warnings"`
}

type thread struct {
	PID     int    `json:"pid"`
	TID     int    `json:"tid"`
	Name    string `json:"name"`
	Process string `json:"process"`
}

// An encoder numbers things in an order that saving a profile keeps, so that the saved one gives
// the same page. A site, which is a line of a function, has its frame's number.
type encoder struct {
	stacks  *logical.Stacks
	strings logical.Numbering[string]
	threads logical.Numbering[profile.Thread]
	markers logical.Numbering[marker] // their functions and sites follow the real ones
	shown   []bool                    // by frame
}

// A marker is a box that is not a frame.
type marker struct{ name, kind string }

// writeData writes JSON with no "<" in it, so that no name can end the script element.
func writeData(out *bufio.Writer, p *profile.Profile, filter stack.Filter) error {
	e := &encoder{stacks: logical.New(p, filter)}
	e.shown = make([]bool, e.stacks.FrameCount())

	_, _ = out.WriteString(`{"stacks":[`)
	e.writeStacks(out, p)
	_, _ = out.WriteString("],\n\"sites\":[")
	functions := e.writeSites(out)
	_, _ = out.WriteString("],\n\"functions\":[")
	e.writeFunctions(out, functions)
	_, _ = out.WriteString("],\n\"strings\":[")
	for i, s := range e.strings.Values {
		writeString(out, i == 0, s)
	}
	_, _ = out.WriteString("],\n\"about\":")
	return cmp.Or(json.NewEncoder(out).Encode(e.about(p)), out.WriteByte('}'))
}

// writeSites returns the functions that the sites refer to. It leaves out what the filter hid.
func (e *encoder) writeSites(out *bufio.Writer) (functions []int32) {
	numbers := make([]int32, e.stacks.FunctionCount()) // plus one
	for i, shown := range e.shown {
		if !shown {
			writeNumbers[int32](out, i == 0, 0, 0)
			continue
		}
		function := e.stacks.Function(logical.FrameID(i))
		if numbers[function] == 0 {
			functions = append(functions, function)
			numbers[function] = int32(len(functions))
		}
		writeNumbers(out, i == 0, numbers[function]-1, e.stacks.Line(logical.FrameID(i)))
	}
	for i := range e.markers.Values {
		writeNumbers(out, len(e.shown)+i == 0, int32(len(functions)+i), 0)
	}
	return functions
}

func (e *encoder) writeFunctions(out *bufio.Writer, functions []int32) {
	for i, function := range functions {
		f := e.stacks.Describe(function)
		module, inlined := "", int32(0)
		if f.Module != nil {
			module = f.Module.Path
		}
		if f.Inlined {
			inlined = 1
		}
		writeString(out, i == 0, f.Name)
		writeNumbers(out, false, e.strings.Add(f.File), e.strings.Add(module), e.strings.Add(f.Kind.String()), inlined)
	}
	for i, m := range e.markers.Values {
		writeString(out, len(functions)+i == 0, m.name)
		writeNumbers(out, false, e.strings.Add(""), e.strings.Add(""), e.strings.Add(m.kind), 0)
	}
}

// terminal.Text leaves nothing else that JSON or a script element would act on.
var escapeJSON = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "<", `\u003c`)

func writeString(out *bufio.Writer, first bool, s string) {
	if !first {
		_ = out.WriteByte(',')
	}
	_ = out.WriteByte('"')
	_, _ = escapeJSON.WriteString(out, terminal.Text(s))
	_ = out.WriteByte('"')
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

func (e *encoder) site(frame logical.FrameID) int32 {
	e.shown[frame] = true
	return int32(frame)
}

var markerKinds = map[string]string{marks.NoFrames: "empty", marks.Guessed: "guessed", marks.Async: "async"}

func (e *encoder) marker(name string) int32 {
	kind := cmp.Or(markerKinds[name], "truncated")
	return int32(len(e.shown)) + e.markers.Add(marker{name, kind})
}

// writeStacks writes each stack as its difference from the one before.
func (e *encoder) writeStacks(out *bufio.Writer, p *profile.Profile) {
	var sites, previous []int32
	for i, index := range callerOrder(p) {
		sample := &p.Samples[index]
		sites, previous = e.stacks.Path(previous[:0], sample.Stack, e.site, e.marker), sites
		shared := 0
		for shared < min(len(sites), len(previous)) && sites[shared] == previous[shared] {
			shared++
		}
		thread := e.threads.Add(p.Threads[sample.Thread])
		writeNumbers(out, i == 0, int64(thread), p.Weight(sample), int64(shared), int64(len(sites)-shared))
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

func (e *encoder) about(p *profile.Profile) about {
	a := about{Event: terminal.Text(p.Event), Unit: terminal.Text(p.Unit), Duration: int64(p.Duration), Lost: p.Lost, Threads: []thread{}}
	a.Samples, _ = p.Total()
	a.Unchecked, a.Warnings = p.Unchecked, []string{}
	for _, warning := range p.Warnings {
		a.Warnings = append(a.Warnings, terminal.Text(warning))
	}
	if p.CountsSamples() {
		a.Unit = "samples"
		if p.Unit == "nanoseconds" {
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
