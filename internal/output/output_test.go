package output

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/truestack-dev/truestack/internal/output/summary"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/stack"
)

func TestPlanPicksFormats(t *testing.T) {
	t.Chdir(t.TempDir())
	targets, err := Plan([]string{"a.PB.GZ", "b.Html", "-", "plain", "b.Html"}, "Folded")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, target := range targets {
		got = append(got, target.Path+" "+target.format.name)
	}
	if want := []string{"a.PB.GZ pprof", "b.Html html", "- folded", "plain folded"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if entries, _ := os.ReadDir("."); len(entries) > 0 {
		t.Errorf("planning left %v", entries)
	}
	if err := targets[3].Write(profiletest.Parse("a;b 2"), profile.KeyStack, stack.Filter{}); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile("plain"); string(text) != "a;b 2\n" {
		t.Errorf("wrote %q", text)
	}
}

func TestPlanErrors(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		path, format, want string
		usage              bool
	}{
		{"a.png", "", "folded (.folded)", true},
		{"-", "", "add --format", true},
		{"a.html", "png", "html (.html)", true},
		{"no/a.html", "", "cannot write no/a.html: no such file or directory; create its folder", false},
	} {
		_, err := Plan([]string{c.path}, c.format)
		if err == nil || errors.Is(err, ErrFormat) != c.usage || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestSavedProfileGivesTheSameOutputs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		render := func(f format, p *profile.Profile, filter stack.Filter) *bytes.Buffer {
			var out bytes.Buffer
			if err := f.write(&out, p, filter); err != nil {
				t.Fatal(err)
			}
			return &out
		}
		direct, filter := profiletest.Profile(t), profiletest.Filter(t)
		saved, err := profiletest.ReadSaved(render(formats[0], direct, profiletest.Filter(t)))
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range formats[1:] {
			if got, want := render(f, saved, filter).String(), render(f, direct, filter).String(); got != want {
				t.Fatalf("%s differs after saving:\n%s\nwant:\n%s", f.name, got, want)
			}
		}
	})
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestWriteErrorsAreReported(t *testing.T) {
	for _, f := range formats {
		if err := f.write(brokenWriter{}, profiletest.Parse("a 1"), stack.Filter{}); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: got %v", f.name, err)
		}
	}
}

func BenchmarkFormats(b *testing.B) {
	summarize := format{name: "summary", write: func(w io.Writer, p *profile.Profile, filter stack.Filter) error {
		return summary.Write(w, p, filter, summary.Options{})
	}}
	profiles := map[string]*profile.Profile{"large": profiletest.Large(), "tiny": profiletest.Parse("a;b 1", "a;c 2")}
	for _, size := range []string{"large", "tiny"} {
		for _, f := range append(slices.Clone(formats), summarize) {
			b.Run(size+"/"+f.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := f.write(io.Discard, profiles[size], stack.Filter{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
