package profiletest

import (
	"flag"
	"slices"

	"pgregory.net/rapid"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// The same cases run every time. -rapid.seed=0 tries new ones.
func init() { must(flag.Set("rapid.seed", "1")) }

// Few names, so that stacks and filters often share them.
var names = append([]string{"main", "run", "run2", "run fast", "leaf", "runtime.gopanic", ""}, HostileNames...)

// source names an address by the address and token alone, as a real one would.
type source [][]stack.Symbol

func (s source) Symbols(addr, token uint64) []stack.Symbol {
	symbols := slices.Clone(s[(addr+token)%uint64(len(s))])
	if n := len(symbols); n > 0 && symbols[n-1].Line > 0 {
		symbols[n-1].Start = addr + 2 - uint64(symbols[n-1].Line)
	}
	return symbols
}

var symbols = rapid.Custom(func(t *rapid.T) stack.Symbol {
	name, small := rapid.SampledFrom(names), rapid.IntRange(0, 3)
	wrapper := small.Draw(t, "wrapper") == 3
	return stack.Symbol{
		Function: name.Draw(t, "function"), Linkage: name.Draw(t, "linkage"), File: name.Draw(t, "file"),
		Line: small.Draw(t, "line"), Column: small.Draw(t, "column"), StartLine: small.Draw(t, "start"),
		Wrapper: wrapper, Glue: wrapper && rapid.Bool().Draw(t, "glue"),
	}
})

// Traces draws traces that have every kind of frame and end, and often share locations.
func Traces(t *rapid.T) []stack.Trace {
	named := source(rapid.SliceOfN(rapid.SliceOfN(symbols, 0, 3), 1, 6).Draw(t, "symbols"))
	modules := []*stack.Module{
		{Path: "/bin/app", BuildID: "ab12", Base: 0x400000, Size: 0x1000, Symbols: named},
		{Path: "/lib/lib z;\n.so", Size: 0x1000},
		{Path: "[kernel]", Base: 0xffffffff81000000, Size: 0x1000, Symbols: named},
		nil,
	}
	location := rapid.Custom(func(t *rapid.T) stack.Location {
		l := stack.Location{
			Module: rapid.SampledFrom(modules).Draw(t, "module"),
			Token:  rapid.Uint64Range(0, 1).Draw(t, "token"),
			Kind:   stack.Kind(rapid.IntRange(0, int(stack.KindSignal)).Draw(t, "kind")),
			Via:    stack.Via(rapid.IntRange(0, int(stack.ViaGuess)).Draw(t, "via")),
		}
		addr := rapid.Uint64Range(0, 4).Draw(t, "offset")
		if l.Module != nil {
			l.Bias = rapid.Uint64Range(0, 1).Draw(t, "bias") << 20
			addr += l.Module.Base + l.Bias
		}
		l.PC = stack.ReturnAddress(addr)
		if rapid.Bool().Draw(t, "exact") {
			l.PC = stack.ExactPC(addr)
		}
		return l
	})
	pool := rapid.SliceOfN(location, 1, 8).Draw(t, "locations")
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) stack.Trace {
		return stack.Trace{
			Locations: rapid.SliceOfN(rapid.SampledFrom(pool), 0, 7).Draw(t, "trace"),
			End:       stack.End(rapid.IntRange(int(stack.EndComplete), int(stack.EndUnknown)).Draw(t, "end")),
		}
	}), 0, 12).Draw(t, "traces")
}

// Profile draws a symbolized profile.
func Profile(t *rapid.T) *profile.Profile {
	p := empty()
	p.Title = rapid.SampledFrom(names).Draw(t, "title")
	p.Event = rapid.SampledFrom([]string{"cpu", "offcpu"}).Draw(t, "event")
	p.Lost = rapid.Uint64Range(0, 2).Draw(t, "lost")
	for _, warning := range rapid.SliceOfN(rapid.SampledFrom(names), 0, 2).Draw(t, "warnings") {
		p.Warn(warning)
	}
	b := profile.NewBuilder(p)
	var ids []profile.StackID
	for _, trace := range Traces(t) {
		ids = append(ids, b.Intern(&trace))
	}
	for _, id := range rapid.Permutation(ids).Draw(t, "order") {
		name := rapid.SampledFrom(names).Draw(t, "thread")
		b.Add(profile.Sample{
			Thread: b.Thread(profile.Thread{PID: len(name) % 2, TID: len(name) % 3, Name: name, Process: name}), Stack: id,
			Count: rapid.Int64Range(1, 5).Draw(t, "count"), Value: rapid.Int64Range(0, 1<<40).Draw(t, "value"),
		})
	}
	p.Symbolize(nil)
	return p
}

// Filter draws a filter whose predicates go by name.
func Filter(t *rapid.T) stack.Filter {
	predicate := func(label string) func(*stack.Frame) bool {
		chosen := rapid.SliceOfN(rapid.SampledFrom(names), 0, 3).Draw(t, label)
		if len(chosen) == 0 {
			return nil
		}
		return func(f *stack.Frame) bool { return slices.Contains(chosen, f.Function) }
	}
	return stack.Filter{
		View: stack.View(rapid.IntRange(0, int(stack.ViewRaw)).Draw(t, "view")),
		Skip: predicate("skip"), Hide: predicate("hide"), Bottom: predicate("bottom"),
		MaxDepth: rapid.IntRange(0, 8).Draw(t, "max depth"),
	}
}
