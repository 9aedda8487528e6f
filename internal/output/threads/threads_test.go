package threads

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/stack"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func stacks(lines ...string) (result []stack.Stack) {
	p := profiletest.Parse(lines...)
	for _, s := range p.Samples {
		result = append(result, p.Stack(s.Stack, stack.Filter{}, nil))
	}
	return result
}

func example() *dumped.Process {
	s := stacks(
		"start_thread@libc.so.6;work+wait;futex@libc.so.6 1",
		"main;"+strings.Repeat("even;odd;", 4)+"restorer@libc.so.6/signal;?handler;bare;null 1",
		"script@v8/jit 1 end=bad-address",
		"runtime.goexit/go;main.consume/go 1",
		"main.main/go 1",
	)
	s[1].Frames[0] = stack.Frame{}
	s[1].Frames[1].Symbol = stack.Symbol{}
	s[0].Frames[1].Column = 9
	creator := &s[4].Frames[0]
	return &dumped.Process{
		PID: 7, Name: "app", Signal: "SIGSEGV", Notes: []string{"the core file is cut short"},
		Threads: []dumped.Thread{
			{ID: 7, Name: "app", State: "sleeping", Stack: s[0]},
			{ID: 8, Name: "worker", State: "sleeping", Stack: s[0]},
			{ID: 9, Name: "worker", State: "sleeping", Stack: s[0]},
			{ID: 10, Name: "worker", State: "sleeping", Stack: s[0]},
			{ID: 11, Name: "parser", State: "running", Signal: "SIGSEGV at address 0x0", Stack: s[1]},
			{ID: 12, Stack: s[2]},
			{ID: 13, State: "uninterruptible", Stack: stack.Stack{End: stack.EndMemoryMissing}},
		},
		Goroutines: []dumped.Thread{
			{ID: 1, State: "running", Carrier: 7, Stack: s[4]},
			{ID: 5, State: "chan receive", Wait: 3 * time.Minute, Creator: creator, Stack: s[3]},
			{ID: 6, State: "chan receive", Creator: creator, Stack: s[3]},
		},
	}
}

func render(t rapid.TB, p *dumped.Process) (plain, colored, asJSON []byte) {
	var out [3]bytes.Buffer
	for _, err := range []error{WriteText(&out[0], p, false), WriteText(&out[1], p, true), WriteJSON(&out[2], p)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return out[0].Bytes(), out[1].Bytes(), out[2].Bytes()
}

func TestGolden(t *testing.T) {
	plain, colored, asJSON := render(t, example())
	for path, got := range map[string][]byte{"testdata/dump.txt": plain, "testdata/dump.json": asJSON} {
		if *update {
			if err := os.WriteFile(path, got, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s differs (%v); run with -update if this is right:\n%s", path, err, got)
		}
	}
	if stripped := regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAll(colored, nil); !bytes.Equal(stripped, plain) || len(colored) == len(plain) {
		t.Errorf("colour should add escapes and nothing else:\n%s", colored)
	}
}

func TestNamesStayTextAndDepthEqualsFrames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name, filter := rapid.SampledFrom(profiletest.HostileNames).Draw(t, "name"), profiletest.Filter(t)
		p := &dumped.Process{Name: name, Signal: name, Notes: []string{name}}
		for _, trace := range profiletest.Traces(t) {
			p.Threads = append(p.Threads, dumped.Thread{Name: name, State: name, Signal: name, Stack: filter.Apply(trace.Symbolize())})
		}
		plain, _, asJSON := render(t, p)
		if !utf8.Valid(plain) || bytes.ContainsFunc(plain, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Fatalf("control characters in %q", plain)
		}
		var got struct {
			Threads []struct {
				Name   string
				Depth  int
				Frames []struct{ Function string }
			}
		}
		if err := json.Unmarshal(asJSON, &got); err != nil || len(got.Threads) != len(p.Threads) {
			t.Fatalf("%v in %s", err, asJSON)
		}
		for i, thread := range got.Threads {
			want := p.Threads[i].Stack.Frames
			if thread.Name != terminal.ValidText(name) || thread.Depth != len(want) || len(thread.Frames) != len(want) {
				t.Fatalf("thread %d is %+v", i, thread)
			}
			for j, frame := range thread.Frames {
				if frame.Function != terminal.ValidText(want[j].Function) {
					t.Fatalf("got function %q, want %q", frame.Function, want[j].Function)
				}
			}
		}
	})
}

func TestFoldingLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var frames, unfolded []int32
		for _, cycle := range rapid.SliceOf(rapid.SliceOfN(rapid.Int32Range(0, 2), 1, 5)).Draw(t, "cycles") {
			frames = append(frames, slices.Repeat(cycle, rapid.IntRange(1, 8).Draw(t, "times"))...)
		}
		for _, r := range fold(frames) {
			if r.start != len(unfolded) {
				t.Fatalf("%+v starts at the wrong depth", r)
			}
			unfolded = append(unfolded, slices.Repeat(frames[r.start:r.start+r.period], r.times)...)
		}
		if !slices.Equal(unfolded, frames) {
			t.Fatalf("got %v, want %v", unfolded, frames)
		}
	})
}

func overflow(cycle string, times int) *dumped.Process {
	return &dumped.Process{PID: 1, Threads: []dumped.Thread{{ID: 1, Stack: stacks("main;" + strings.Repeat(cycle, times) + "leaf 1")[0]}}}
}

func TestOverflowIsFolded(t *testing.T) {
	for _, c := range []struct {
		cycle string
		times int
		want  string
	}{
		{"f;", 100_000, "[#2-#100000: #1 again, 99,999 more times]\n  #100001  main"},
		{"a;a;a;a;a;a;a;b;c+d;", 10_000, "[#11-#100000: #1-#10 again, 9,999 more times]\n  #100001  main"},
	} {
		var out strings.Builder
		if err := WriteText(&out, overflow(c.cycle, c.times), false); err != nil {
			t.Fatal(err)
		}
		if got := out.String(); len(got) > 2000 || !strings.Contains(got, c.want) || !strings.Contains(got, "complete, 100,002 frames") {
			t.Errorf("want %q in:\n%.2000s", c.want, got)
		}
	}
}

func BenchmarkOverflow(b *testing.B) {
	p := overflow("even;odd;", 50_000)
	for name, write := range map[string]func() error{
		"text": func() error { return WriteText(io.Discard, p, false) },
		"json": func() error { return WriteJSON(io.Discard, p) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := write(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
