// Package profiletest makes profiles for the tests of outputs.
package profiletest

import (
	"fmt"
	"hash/crc32"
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

// Schedule gives a profile times. A plan such as {0, 1, 0} says which stack each period has, and then starts again,
// until every stack has had its samples.
func Schedule(p *profile.Profile, plan ...int32) *profile.Profile {
	const clockAtStart = 5e9
	p.StartTime = clockAtStart
	total, _ := p.Total()
	given := make([]int64, len(p.Samples))
	for period := 0; int64(len(p.Timeline)) < total; period++ {
		index := plan[period%len(plan)]
		if s := &p.Samples[index]; given[index] < s.Count {
			given[index]++
			p.Timeline = append(p.Timeline, profile.Tick{Time: p.StartTime + uint64(int64(period)*p.Period), Value: s.Value / s.Count, Sample: index, Count: 1})
		}
	}
	return p
}
