package report_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// convert has report write a file in another format.
func convert(t *testing.T, from, name string, flags ...string) string {
	t.Helper()
	to := filepath.Join(t.TempDir(), name)
	testprog.Succeed(t, append([]string{"report", from, "-o", to}, flags...)...)
	return to
}

func wantIn(t *testing.T, path string, parts ...string) {
	t.Helper()
	text := testprog.ReadFile(t, path)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q", filepath.Base(path), part)
		}
	}
}

func TestWarningsGoWhereTheSamplesGo(t *testing.T) {
	path, _ := perfRecord(t, build(t), `--call-graph dwarf -o "$1"`)
	data := testprog.ReadFile(t, path)
	saved := convert(t, testprog.WriteFile(t, "cut", data[:len(data)/2+3]), "a.pb.gz")
	lines := convert(t, saved, "a.jsonl", "--by", "ucaller", "--thread", "prog")
	const warning = "the recording is cut short"
	for _, from := range []string{saved, lines, convert(t, lines, "b.pb.gz")} {
		wantIn(t, convert(t, from, "a.html"), warning)
		wantIn(t, convert(t, from, "a.svg"), "Warning: "+warning)
		if _, stderr := testprog.Report(t, from); strings.Count(stderr, warning) != 1 {
			t.Errorf("%s gives:\n%s", from, stderr)
		}
	}
	if top := testprog.Pprof(t, "", "-top", saved); !strings.Contains(top, warning) {
		t.Errorf("pprof shows:\n%s", top)
	}
	for line := range strings.Lines(testprog.ReadFile(t, lines)) {
		var sample struct{ Frames *[]any }
		if err := json.Unmarshal([]byte(line), &sample); err != nil || sample.Frames == nil {
			t.Errorf("a line is no sample: %s", line)
		}
	}
}

func TestLostSamplesAreKeptInJSONLines(t *testing.T) {
	const line = `{"lost": 4, "end": "complete", "frames": [{"function": "main"}]}` + "\n"
	again := convert(t, testprog.WriteFile(t, "joined", line+line), "a.jsonl")
	wantIn(t, convert(t, again, "a.svg"), "8 samples lost")
}

func TestForeignStacksNeverBecomeChecked(t *testing.T) {
	folded := testprog.WriteFile(t, "in", "main;a 3\n[truncated: no-rule];b 1\n")
	lines := convert(t, folded, "a.jsonl")
	for _, from := range []string{folded, lines, convert(t, folded, "a.pb.gz"), convert(t, lines, "b.pb.gz")} {
		wantIn(t, convert(t, from, "a.html"), `"unchecked":true`)
		wantIn(t, convert(t, from, "a.svg"), "75.0% in stacks from another tool that were not checked")
		wantIn(t, convert(t, from, "a.jsonl"), `"unchecked": true`)
		if _, stderr := testprog.Report(t, from); strings.Contains(stderr, "are complete") {
			t.Errorf("%s gives:\n%s", from, stderr)
		}
	}
}
