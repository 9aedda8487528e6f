package summary_test

import (
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/output/summary"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/stack"
)

func summarize(t *testing.T, p *profile.Profile, filter stack.Filter) string {
	t.Helper()
	var out strings.Builder
	options := summary.Options{MemoryRemedy: "run as root", Files: []string{"a.pb.gz", "a.html"}}
	if err := summary.Write(&out, p, filter, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestWholeSummary(t *testing.T) {
	got := summarize(t, profiletest.Parse(
		"main;walk;walk;walk+hash 1200", "main;walk 400", "main;?glue;crc@libz.so.1 100",
		"asm@libm.so.6;hash 60 end=no-rule", "asm@libz.so.1 140 end=no-rule", "walk 80 end=memory-missing",
		"do_exit@kernel/kernel 20 end=memory-missing",
	), stack.Filter{})
	want := `2,000 samples in 2s, none lost
  85.0% of stacks are complete
   5.0% have a guessed step, where a caller may be missing
  10.0% end as no-rule in libz.so.1, libm.so.6: nothing describes the outermost frame; build that code with -fasynchronous-unwind-tables
   4.0% end as memory-missing in app: run as root
   1.0% end as memory-missing: sampled in the kernel during exec or exit, when there is no user stack; nothing to fix

   self   total  function
  63.0%   63.0%  hash  (app)
  24.0%   84.0%  walk  (app)
   7.0%    7.0%  asm  (libz.so.1)
   5.0%    5.0%  crc  (libz.so.1)
   1.0%    1.0%  do_exit  (kernel)

Wrote a.pb.gz, a.html
`
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestExactOnlyCountsWhatItDrops(t *testing.T) {
	atLoop := func(f *stack.Frame) bool { return f.Function == "loop" }
	for want, filter := range map[string]stack.Filter{
		"dropped 40 samples (40.0%), incomplete or with a guessed step, and kept 60 samples\n   100% of stacks are complete": {MaxDepth: 1},
		"dropped 10 samples (10.0%)": {Bottom: atLoop},
	} {
		p := profiletest.Parse("main;loop;a 60", "main;?loop;b 10", "loop;c 25 end=no-rule", "?main;loop;d 5")
		p.KeepExact(filter)
		if got := summarize(t, p, filter); !strings.HasPrefix(got, "100 samples") || !strings.Contains(got, want) || strings.Contains(got, " b  (") {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func TestHeapTableStandsApartFromTheNext(t *testing.T) {
	p := profiletest.Parse("main;grow 1")
	p.Event = profile.Heap
	var out strings.Builder
	if err := summary.Write(&out, p, stack.Filter{}, summary.Options{NoFunctions: true}); err != nil {
		t.Fatal(err)
	}
	if !strings.HasSuffix(out.String(), "grow\n\n") {
		t.Errorf("got:\n%s", &out)
	}
}

func TestSpecialCases(t *testing.T) {
	lossy, hostile := profiletest.Parse("a 90"), profiletest.Parse("a 1")
	lossy.Lost = 10
	hostile.Locations[0].Symbols[0].Function = "\x1b[2J\n"
	hideA := stack.Filter{Hide: func(f *stack.Frame) bool { return f.Function == "a" }}
	for _, c := range []struct {
		profile     *profile.Profile
		filter      stack.Filter
		want, avoid string
	}{
		{profiletest.Parse(), stack.Filter{}, "0 samples in 2s: the target used almost no CPU time", "%"},
		{profiletest.Parse("a 999999", "b 1 end=no-rule"), stack.Filter{}, "99.9% of stacks are complete\n  <0.1% end as no-rule", "100"},
		{profiletest.Parse("a;b;c 1", "a;b 1"), stack.Filter{MaxDepth: 2}, "100% of stacks are complete\n  50.0% are shown cut at --max-depth 2", "end as"},
		{profiletest.Parse("a;b 1 end=depth-limit"), stack.Filter{MaxDepth: 2}, "100% are shown cut", "end as"},
		{profiletest.Parse("a;b 1 end=depth-limit"), stack.Filter{}, "100% end as depth-limit in app", "--max-depth"},
		{profiletest.Parse("?a;b 1"), hideA, "the filters hid a guessed frame", "only addresses"},
		{lossy, stack.Filter{}, "10 samples lost (10.0%)", "none lost"},
		{hostile, stack.Filter{}, `\x1b[2J\n`, "\x1b"},
	} {
		if got := summarize(t, c.profile, c.filter); !strings.Contains(got, c.want) || strings.Contains(got, c.avoid) {
			t.Errorf("want %q and not %q in:\n%s", c.want, c.avoid, got)
		}
	}
}

func TestSharesGoByWeight(t *testing.T) {
	p := profiletest.Parse("main;often 999", "long 1 end=no-rule")
	p.Event, p.Samples[1].Value = "offcpu", p.Samples[0].Value
	if got := summarize(t, p, stack.Filter{}); !strings.Contains(got, "50.0% of stacks, by time, are complete\n  50.0% end as no-rule") {
		t.Errorf("got:\n%s", got)
	}
	p.KeepExact(stack.Filter{})
	if got := summarize(t, p, stack.Filter{}); !strings.Contains(got, "dropped 1 sample (50.0% by time)") {
		t.Errorf("got:\n%s", got)
	}
}

func TestRemedyFitsItsCause(t *testing.T) {
	for want, change := range map[string]func(*profile.Location){
		"a JIT made that code":           func(l *profile.Location) { l.Kind = stack.KindJIT },
		"in [jvm]: the runtime keeps":    func(l *profile.Location) { l.Kind, l.Module = stack.KindTrampoline, &stack.Module{Path: "[jvm]"} },
		"in [toy]: the runtime keeps":    func(l *profile.Location) { l.Kind, l.Module = stack.KindInterpreted, &stack.Module{Path: "[toy]"} },
		"in [jit]: a JIT made":           func(l *profile.Location) { l.Kind, l.Module = stack.KindJIT, &stack.Module{Path: "[jit]"} },
		"in [anon]: a JIT made":          func(l *profile.Location) { l.Kind, l.Module = stack.KindJIT, &stack.Module{Path: "[anon]"} },
		"nothing was known to be mapped": func(l *profile.Location) { l.Module = nil },
		"that file could not be read":    func(l *profile.Location) { l.Module = &stack.Module{Path: "/gone.so"} },
		"Go's tables":                    func(l *profile.Location) { l.Kind = stack.KindGo },
		"such as 32-bit Arm":             func(l *profile.Location) { l.Kind = stack.KindKernel },
	} {
		p := profiletest.Parse("outermost;leaf 1 end=no-rule")
		change(&p.Locations[0])
		if got := summarize(t, p, stack.Filter{}); !strings.Contains(got, want) || strings.Contains(got, "-fasynchronous") {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func TestUnnamedShareHasItsModulesAndItsCommand(t *testing.T) {
	p := profiletest.Parse("main;a@nginx 58", "main;b@mine 12", "main;c@nginx;named 30")
	for i := range p.Locations {
		if l := &p.Locations[i]; len(l.Symbols[0].Function) == 1 {
			l.Module.Path = strings.Replace(l.Module.Path, "/opt/nginx", "/usr/sbin/nginx", 1)
			l.Symbols = nil
		}
	}
	for names, wants := range map[summary.Names][]string{
		{Profile: "my app.pb.gz", Server: "https://debug.example"}: {
			"58.0% are in functions with no name in nginx", "DEBUGINFOD_URLS=https://debug.example truestack report 'my app.pb.gz' -o named.html\n",
			"12.0% are in functions with no name in mine", "--debug-dir DIR\n",
		},
		{}:          {"install the debug package", "saved as .pb.gz"},
		{Off: true}: nil,
	} {
		var out strings.Builder
		if err := summary.Write(&out, p, stack.Filter{}, summary.Options{Names: names}); err != nil {
			t.Fatal(err)
		}
		for _, want := range wants {
			if !strings.Contains(out.String(), want) {
				t.Errorf("want %q in:\n%s", want, &out)
			}
		}
		if names.Off && strings.Contains(out.String(), "no name") {
			t.Errorf("got:\n%s", &out)
		}
	}
}

func TestNamesThatNoDebugFileGives(t *testing.T) {
	for want, module := range map[string]stack.Module{"--elf FILE": {Path: "/usr/bin/gone", BuildID: "ab"}, "record again": {Path: "/usr/bin/bare", Size: 1}} {
		p := profiletest.Parse("main;leaf 1")
		p.Locations[1].Module, p.Locations[1].Symbols = &module, nil
		if got := summarize(t, p, stack.Filter{}); !strings.Contains(got, want) || strings.Contains(got, "debug") {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func TestFramesThatWereReadTooLateAreCounted(t *testing.T) {
	p := profiletest.Parse("main;late@[jvm]/jit 1", "main 3")
	p.Locations[1].Symbols[0].Function = "[unknown Java]"
	if got := summarize(t, p, stack.Filter{}); !strings.Contains(got, "25.0% are in functions with no name in [jvm]: the runtime may have freed") {
		t.Errorf("got:\n%s", got)
	}
}
