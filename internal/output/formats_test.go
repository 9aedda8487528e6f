package output

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"maps"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	jsonlin "github.com/truestack-dev/truestack/internal/input/jsonl"
	"github.com/truestack-dev/truestack/internal/output/calltree"
	"github.com/truestack-dev/truestack/internal/output/dtrace"
	"github.com/truestack-dev/truestack/internal/output/folded"
	"github.com/truestack-dev/truestack/internal/output/hot"
	"github.com/truestack-dev/truestack/internal/output/jsonl"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/stack"
)

type writer = func(io.Writer, *profile.Profile, stack.Filter) error

func render(t rapid.TB, write writer, p *profile.Profile, filter stack.Filter) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out, p, filter); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func writeTables(w io.Writer, p *profile.Profile, filter stack.Filter) error {
	return errors.Join(hot.WriteFunctions(w, p, filter, hot.Options{}), hot.WriteTree(w, calltree.TopDown(p, filter), 0, false))
}

func TestNamesStayTextEverywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := profiletest.Profile(t)
		for _, f := range append([]format{{name: "tables", write: writeTables}}, formats[1:]...) {
			text := render(t, f.write, p, stack.Filter{})
			isJSON := f.timing == profile.AllTimes
			if !utf8.ValidString(text) || !isJSON && strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
				t.Fatalf("%s has raw bytes of a name: %q", f.name, text)
			}
			for line := range strings.Lines(text) {
				if isJSON && !json.Valid([]byte(line)) {
					t.Fatalf("%s has the line %s", f.name, line)
				}
			}
			if f.name == "svg" && (xml.Unmarshal([]byte(text), new(any)) != nil || strings.Contains(text, "<script")) {
				t.Fatalf("the picture is broken: %s", text)
			}
		}
	})
}

// countFrames sums the counts of DTrace's stacks by their number of frames, and by whether they are cut.
func countFrames(text string) map[string]int {
	sums, depth, mark := map[string]int{}, 0, ""
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		switch {
		case line == "" || strings.TrimSpace(line) == "[guessed]":
		case strings.HasPrefix(line, "              [truncated"):
			mark = " " + strings.TrimSpace(line)
		case len(line) == 17 && strings.Trim(line, " 0123456789") == "":
			count, _ := strconv.Atoi(strings.TrimSpace(line))
			sums[strconv.Itoa(depth)+mark] += count
			depth, mark = 0, ""
		default:
			depth++
		}
	}
	return sums
}

func TestDepthEqualsTheFramesPrinted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, filter := profiletest.Profile(t), profiletest.Filter(t)
		for depthKey, stackKey := range map[profile.Key]profile.Key{profile.KeyStackDepth: profile.KeyKStack, profile.KeyUStackDepth: profile.KeyUStack} {
			by := func(key profile.Key) string {
				keyed, rest := p.By(key, filter)
				return render(t, dtrace.Write, keyed, rest)
			}
			depths := map[string]int{}
			for line := range strings.Lines(strings.TrimSpace(by(depthKey))) {
				fields := strings.Fields(line)
				depths[strings.Join(fields[:len(fields)-1], " ")], _ = strconv.Atoi(fields[len(fields)-1])
			}
			if frames := countFrames(by(stackKey)); !maps.Equal(depths, frames) {
				t.Fatalf("the depths are %v, but the frames %v:\n%s", depths, frames, by(stackKey))
			}
		}
	})
}

func TestKeys(t *testing.T) {
	p := profiletest.Parse("main;save+put;write@libc;sys@k/kernel;copy@k/kernel 5", "main;spin 2", "?main;entry@k/kernel 1", "exit@k/kernel 3 end=memory-missing")
	for key, want := range map[profile.Key]string{
		profile.KeyUStack:      "[truncated: memory-missing] 3\nmain 1\nmain;save;put;write 5\nmain;spin 2\n",
		profile.KeyKStack:      "[no frames] 2\n[truncated: depth-limit];entry 1\nexit 3\nsys;copy 5\n",
		profile.KeyCaller:      "[no frames] 5\n[truncated: depth-limit] 1\nsys 5\n",
		profile.KeyUCaller:     "[no frames] 1\n[truncated: memory-missing] 3\nmain 2\nput 5\n",
		profile.KeyUStackDepth: "1 1\n2 2\n4 5\n[truncated: memory-missing];0 3\n",
	} {
		keyed, filter := p.By(key, stack.Filter{})
		if got := render(t, folded.Write, keyed, filter); got != want {
			t.Errorf("by key %d, got:\n%swant:\n%s", key, got, want)
		}
	}
}

func TestDTraceStyle(t *testing.T) {
	p := profiletest.Parse("main;save+put 5")
	p.Locations[1].Symbols[1].Start = p.Locations[1].PC.Addr() - 0x1c
	const want = "\n              app`put [inlined]\n              app`save+0x1c\n              app`main\n                5\n"
	if got := render(t, dtrace.Write, p, stack.Filter{}); got != want {
		t.Errorf("got %q", got)
	}
}

func TestJSONLinesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		raw := stack.Filter{View: stack.ViewRaw}
		text := render(t, jsonl.Write, profiletest.Profile(t), profiletest.Filter(t))
		var indented bytes.Buffer
		for line := range strings.Lines(text) {
			_ = json.Indent(&indented, []byte(line), "", "\t")
		}
		read, err := jsonlin.Read(strings.NewReader(strings.ReplaceAll(indented.String(), "\n", "\r\n")), profile.Untimed)
		if err != nil {
			t.Fatal(err)
		}
		again, err := jsonlin.Read(strings.NewReader(render(t, jsonl.Write, read, raw)), profile.Untimed)
		if err != nil {
			t.Fatal(err)
		}
		want := 0
		for line := range strings.Lines(text) {
			sample := struct{ Count, Depth int }{Count: 1}
			_ = json.Unmarshal([]byte(line), &sample)
			want += sample.Count * sample.Depth
		}
		for _, s := range again.Samples {
			want -= int(s.Count) * again.Stack(s.Stack, raw, nil).Depth()
		}
		if first, second := render(t, folded.Write, read, raw), render(t, folded.Write, again, raw); want != 0 || first != second {
			t.Fatalf("%d frames are lost, or these differ:\n%s\n%s", want, first, second)
		}
	})
}

func TestTablesAndComparisons(t *testing.T) {
	p := profiletest.Parse("main;a;hash 50", "main;b;hash 20", "main;b 30")
	callers := func(w io.Writer, p *profile.Profile, filter stack.Filter) error {
		return hot.WriteTree(w, calltree.Callers(p, filter, func(name string) bool { return name == "hash" }), 0, false)
	}
	check := func(write writer, want ...string) {
		t.Helper()
		if got := strings.Join(strings.Fields(render(t, write, p, stack.Filter{})), " "); !strings.Contains(got, strings.Join(want, " ")) {
			t.Errorf("want %q in %q", want, got)
		}
	}
	check(writeTables, "70.0% 70 70.0% 70 hash (app)", "30.0% 30 50.0% 50 b (app)", "0% 0 100% 100 main (app)")
	check(writeTables, "100% 0% main", "50.0% 0% ├ a", "50.0% 50.0% │ hash", "50.0% 30.0% └ b", "20.0% 20.0% hash")
	check(callers, "70.0% hash", "50.0% ├ a", "50.0% │ main", "20.0% └ b")
	p.Base = profiletest.Parse("main@old;a@old;hash@old 100", "main@old;gone@old 300")
	check(writeText, "-75.0 75.0% 0.0% -75.0 75.0% 0.0% -300ms -300ms gone", "+30.0 0.0% 30.0% +50.0 0.0% 50.0% +30ms +50ms b", "+45.0 25.0% 70.0% +45.0 25.0% 70.0% ~-30ms ~-30ms hash")
	check(folded.Write, "main;a;hash 25 50", "main;b 0 30", "main;b;hash 0 20", "main;gone 75 0")
}
