package profiletest

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Large makes a profile of the size that a compiler gives in 30 seconds: 30,000 samples on about
// 25,000 stacks of about 30 frames, over 40,000 locations, half of them with an inlined call.
func Large() *profile.Profile { return branching(30_000) }

// Million makes one of 1,000,000 samples on 100,000 such stacks, over 1,000 seconds. Their order is random,
// which is the worst for their size.
func Million() *profile.Profile {
	const samples, stacks = 1_000_000, 100_000
	p := branching(125_000)
	p.Samples = p.Samples[:stacks]
	p.Duration = samples * time.Duration(p.Period)
	for i := range p.Samples {
		p.Samples[i].Count = 0
		p.Samples[i].Value = 0
	}
	random := rand.New(rand.NewPCG(3, 4))
	for period, i := range random.Perm(samples) {
		if i >= stacks {
			i = random.IntN(stacks)
		}
		p.Samples[i].Count++
		p.Samples[i].Value += p.Period
		p.Timeline = append(p.Timeline, profile.Tick{Time: uint64(int64(period)*p.Period + random.Int64N(50_000)), Value: p.Period, Sample: int32(i), Count: 1})
	}
	return p
}

func branching(samples int) *profile.Profile {
	const locations, functions = 40_000, 12_000
	random := rand.New(rand.NewPCG(1, 2))
	module := &stack.Module{Path: "/usr/lib/compiler", BuildID: "0123456789abcdef", Size: 1 << 25}
	p := empty()
	b := profile.NewBuilder(p)
	thread := b.Thread(profile.Thread{PID: 1, TID: 1, Name: "compiler", Process: "compiler"})
	var traces [][]stack.Location
	for i := range samples {
		// Each stack branches off an earlier one, mostly near its leaf.
		var callers []stack.Location
		if i > 0 {
			callers = traces[random.IntN(i)]
		}
		trace := callers
		if i%6 != 5 {
			callers = callers[min(len(callers), 1+int(random.ExpFloat64()*5)):]
			trace = nil
			for range max(1, 24+random.IntN(10)-len(callers)) {
				trace = append(trace, stack.Location{Module: module, PC: stack.ReturnAddress(uint64(1+random.IntN(locations)) * 400), Via: stack.ViaTable})
			}
			trace = append(trace, callers...)
		}
		traces = append(traces, trace)
		b.Add(profile.Sample{Thread: thread, Stack: b.Intern(&stack.Trace{Locations: trace, End: stack.EndComplete}), Count: 1, Value: p.Period})
	}
	symbols := make([]stack.Symbol, functions)
	for i := range symbols {
		symbols[i] = stack.Symbol{
			Function: fmt.Sprintf("pass_%d::visit_node_%x", i%97, i*7919), Linkage: fmt.Sprintf("_ZN7pass_%d16visit_node_%xEP4tree", i%97, i*7919),
			File: fmt.Sprintf("/src/compiler/tree-%d.cc", i%600), StartLine: i % 3000,
		}
	}
	for i := range p.Locations {
		for range 1 + i%2 {
			symbol := symbols[random.IntN(functions)]
			symbol.Line, symbol.Column = symbol.StartLine+random.IntN(80), random.IntN(60)
			p.Locations[i].Symbols = append(p.Locations[i].Symbols, symbol)
		}
	}
	return p
}
