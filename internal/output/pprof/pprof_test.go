package pprof_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	pb "github.com/google/pprof/profile"
	"pgregory.net/rapid"

	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/output/folded"
	"github.com/truestack-dev/truestack/internal/output/pprof"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t rapid.TB, p *profile.Profile) []byte {
	var out bytes.Buffer
	must(t, pprof.Write(&out, p))
	return out.Bytes()
}

func example() *profile.Profile {
	p := profiletest.Parse("start@libc.so.6;main;run+step;leaf 30", "start@libc.so.6;main;glue;sys/kernel 5", "?asm;leaf 15 end=no-rule thread=io")
	p.Locations[4].Symbols[0].Wrapper = true
	p.Locations[6].Symbols = nil
	return p
}

func TestEverythingButTokensIsSaved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := profiletest.Profile(t)
		got, err := profiletest.ReadSaved(bytes.NewReader(save(t, want)))
		must(t, err)
		must(t, profiletest.Check(got))
		for i := range want.Locations {
			l := &want.Locations[i]
			l.Token = 0
			if l.Module != nil {
				l.Module.Symbols = nil
			}
			if len(l.Symbols) == 0 {
				l.Symbols = nil
			}
		}
		if len(want.Locations) > 0 && !reflect.DeepEqual(got.Locations, want.Locations) {
			t.Fatalf("got locations %+v, want %+v", got.Locations, want.Locations)
		}
		if got.Title != want.Title || got.Lost != want.Lost || !slices.Equal(got.Warnings, want.Warnings) || got.Period != want.Period || got.Duration != want.Duration || !got.Start.Equal(want.Start) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		for i, s := range want.Samples {
			if g := got.Samples[i]; got.Threads[g.Thread] != want.Threads[s.Thread] || g.Count != s.Count || g.Value != s.Value || g.Stack.End != s.Stack.End {
				t.Fatalf("got sample %+v, want %+v", g, s)
			}
		}
	})
}

func TestRunsOfAwaitersAndEmptyLabelsAreSaved(t *testing.T) {
	want := profiletest.Parse("main;awaitsOuter;outer;awaitsInner;inner 1")
	for i := range want.Locations {
		want.Locations[i].Suspended = strings.HasPrefix(want.Locations[i].Symbols[0].Function, "awaits")
	}
	want.Samples[0].Labels = labels.Of([]labels.Pair{{Key: "tenant"}})
	got, err := profiletest.ReadSaved(bytes.NewReader(save(t, want)))
	must(t, err)
	var order []string
	for node := got.Samples[0].Stack.Leaf; node != profile.NoNode; node = got.Nodes[node].Caller {
		order = append(order, got.Locations[got.Nodes[node].Location].Symbols[0].Function)
	}
	if strings.Join(order, " ") != "inner awaitsInner outer awaitsOuter main" || got.Samples[0].Labels != want.Samples[0].Labels {
		t.Errorf("got %v with %v", order, got.Samples[0].Labels)
	}
}

// The file must never be regenerated: it stands for those that users have saved.
func TestVersion1StaysReadable(t *testing.T) {
	saved, err := os.ReadFile("testdata/version1.pb.gz")
	must(t, err)
	p, err := profiletest.ReadSaved(bytes.NewReader(saved))
	must(t, err)
	var got strings.Builder
	must(t, folded.Write(&got, p, stack.Filter{}))
	if want := "[truncated: no-rule];app+0x81454fd5;[guessed];leaf 15\nstart;main;run;step;leaf 30\nstart;main;sys 5\n"; got.String() != want {
		t.Errorf("got:\n%swant:\n%s", &got, want)
	}
}

func TestGoToolPprofAgrees(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cpu.pb.gz")
	must(t, os.WriteFile(path, save(t, example()), 0o644))
	for flags, wants := range map[string][]string{
		"-top":                        {"File: app", "app --serve", "Type: cpu", "Total samples = 50ms", "45ms 90.00% leaf", "30ms 60.00% step (inline)"},
		"-top -sample_index=samples":  {"of 50 total"},
		"-top -lines":                 {"step step.c:10"},
		"-top -tagfocus=thread=io":    {"accounting for 15ms"},
		"-top -tagfocus=end=complete": {"accounting for 35ms"},
	} {
		out := testprog.Pprof(t, "", strings.Fields(flags+" "+path)...)
		out = strings.Join(strings.Fields(out), " ")
		for _, want := range wants {
			if !strings.Contains(out, want) || strings.Contains(out, "#truestack") || strings.Contains(out, "no-rule") {
				t.Errorf("pprof %s: want %q, with no notes or fake frames, in %s", flags, want, out)
			}
		}
	}
}

func TestRewrittenProfilesAreNotMisread(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*pb.Profile)
		want   string // empty if it must be read as another tool's
	}{
		"no notes": {func(p *pb.Profile) { p.Comments = nil }, ""},
		"renumbered": {func(p *pb.Profile) {
			a, b := p.Location[0], p.Location[1]
			p.Location[0], p.Location[1], a.ID, b.ID = b, a, b.ID, a.ID
		}, ""},
		"newer":  {func(p *pb.Profile) { p.Comments = []string{`#truestack {"version":2,"traits":7}`} }, "use a newer truestack"},
		"huge":   {func(p *pb.Profile) { p.Sample[0].Value[1] = math.MaxInt64 }, "too large"},
		"no end": {func(p *pb.Profile) { p.Sample[0].Label = nil }, "unknown end reason"},
	} {
		parsed, err := pb.ParseData(save(t, example()))
		must(t, err)
		c.change(parsed)
		var out bytes.Buffer
		must(t, parsed.Write(&out))
		if p, err := profiletest.ReadSaved(&out); c.want == "" && (err != nil || !p.Unchecked) || c.want != "" && !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestCutFileIsRefused(t *testing.T) {
	whole := save(t, example())
	for n := range whole {
		if _, err := profiletest.ReadSaved(bytes.NewReader(whole[:n])); err == nil {
			t.Fatalf("%d of %d bytes read as a profile", n, len(whole))
		}
	}
}

// BenchmarkWrite compares Write with the library's encoder alone, given its model ready made.
func BenchmarkWrite(b *testing.B) {
	p := profiletest.Large()
	parsed, err := pb.ParseData(save(b, p))
	must(b, err)
	b.Run("truestack", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			must(b, pprof.Write(io.Discard, p))
		}
	})
	b.Run("library", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			must(b, parsed.Write(io.Discard))
		}
	})
}
