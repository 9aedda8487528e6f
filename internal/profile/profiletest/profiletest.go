// Package profiletest makes profiles for the tests of outputs.
package profiletest

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// HostileNames would break an output that took them for anything but text.
var HostileNames = []string{
	"</script><script>window.injected=1</script>", "<!--<script>", `<img src=x onerror="window.injected=1">`,
	"a;b c 12", "line\nbreak\r", "\x1b[2Jescape\u009b", "bad\xff\xc3", `"quoted\"`, "{{data}}", "\u2028\u202eñ",
}

func empty() *profile.Profile {
	return &profile.Profile{
		Title: "app --serve", Event: "cpu", Unit: "nanoseconds", Period: 1e6,
		Start: time.Unix(1_700_000_000, 0), Duration: 2 * time.Second,
	}
}

// Parse makes a profile from lines such as "main;run;leaf+inlined 3 end=no-rule thread=io".
// A frame is "[?]NAME[+INLINED...][@MODULE][/KIND]", where "?" says that it was found by a guess.
// Function NAME is at NAME.c:10. Parse panics on a bad line.
func Parse(lines ...string) *profile.Profile {
	p := empty()
	b := profile.NewBuilder(p)
	modules := map[string]*stack.Module{}
	symbols := map[uint64][]stack.Symbol{}
	tids := map[string]int{"app": 100}
	for _, line := range lines {
		fields := strings.Split(line, " ")
		count, err := strconv.ParseInt(fields[1], 10, 64)
		must(err)
		trace, thread := stack.Trace{End: stack.EndComplete}, "app"
		for _, option := range fields[2:] {
			if end, ok := strings.CutPrefix(option, "end="); ok {
				must(trace.End.UnmarshalText([]byte(end)))
			} else {
				thread = strings.TrimPrefix(option, "thread=")
			}
		}
		for _, frame := range slices.Backward(strings.FieldsFunc(fields[0], func(r rune) bool { return r == ';' })) {
			trace.Locations = append(trace.Locations, parseFrame(frame, modules, symbols))
		}
		if tids[thread] == 0 {
			tids[thread] = 100 + len(tids)
		}
		b.Add(profile.Sample{
			Thread: b.Thread(profile.Thread{PID: 100, TID: tids[thread], Name: thread, Process: "app"}),
			Stack:  b.Intern(&trace), Count: count, Value: count * p.Period,
		})
	}
	for i := range p.Locations {
		p.Locations[i].Symbols = symbols[p.Locations[i].PC.Addr()]
	}
	return p
}

func parseFrame(text string, modules map[string]*stack.Module, symbols map[uint64][]stack.Symbol) stack.Location {
	l := stack.Location{Via: stack.ViaTable}
	text, guessed := strings.CutPrefix(text, "?")
	if guessed {
		l.Via = stack.ViaGuess
	}
	text, kind, hasKind := strings.Cut(text, "/")
	if hasKind {
		must(l.Kind.UnmarshalText([]byte(kind)))
	}
	names, module, hasModule := strings.Cut(text, "@")
	if !hasModule {
		module = "app"
	}
	if modules[module] == nil {
		modules[module] = &stack.Module{Path: "/opt/" + module, BuildID: fmt.Sprintf("%x", module), Size: 1 << 32}
	}
	addr := uint64(crc32.ChecksumIEEE([]byte(names)))
	l.Module, l.PC = modules[module], stack.ReturnAddress(addr)
	symbols[addr] = nil
	for _, name := range slices.Backward(strings.Split(names, "+")) {
		symbols[addr] = append(symbols[addr], stack.Symbol{Function: name, File: name + ".c", Line: 10})
	}
	return l
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Large makes a profile of the size that a compiler gives in 30 seconds: 30,000 samples on about
// 25,000 stacks of about 30 frames, over 40,000 locations, half of them with an inlined call.
func Large() *profile.Profile {
	const locations, functions = 40_000, 12_000
	random := rand.New(rand.NewPCG(1, 2))
	module := &stack.Module{Path: "/usr/lib/compiler", BuildID: "0123456789abcdef", Size: 1 << 25}
	p := empty()
	b := profile.NewBuilder(p)
	thread := b.Thread(profile.Thread{PID: 1, TID: 1, Name: "compiler", Process: "compiler"})
	var traces [][]stack.Location
	for i := range 30_000 {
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
