package report_test

import (
	"bytes"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/google/pprof/profile"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestExactOnlyDropsFromAnotherToolsFile(t *testing.T) {
	ours, exact := filepath.Join(t.TempDir(), "a.pb.gz"), filepath.Join(t.TempDir(), "exact.pb.gz")
	testprog.Succeed(t, "report", testprog.WriteFile(t, "in", "main;a 5\n[truncated: no-rule];b 7\n"), "-o", ours)
	p, err := pb.ParseData([]byte(testprog.ReadFile(t, ours)))
	if err != nil {
		t.Fatal(err)
	}
	p.Comments = nil // only they say that it is ours
	var foreign bytes.Buffer
	if err := p.Write(&foreign); err != nil {
		t.Fatal(err)
	}
	testprog.Succeed(t, "report", testprog.WriteFile(t, "foreign", foreign.String()), "--exact-only", "-o", exact)
	if got, _ := testprog.Report(t, exact); !maps.Equal(got, testprog.Folded{"main;a": 5}) {
		t.Errorf("got%v", got)
	}
}

func TestLossIsNoShareOfASelection(t *testing.T) {
	lossy := testprog.WriteFile(t, "a.jsonl", `{"tid": 1, "name": "a", "count": 9800, "lost": 100, "end": "complete", "frames": [{"function": "f"}]}
{"tid": 2, "name": "b", "count": 100, "end": "complete", "frames": [{"function": "g"}]}`)
	for flag, want := range map[string]string{"--view=raw": "100 samples lost (1.0%)", "--thread=b": "100 samples lost in the whole recording:"} {
		if _, stderr := testprog.Report(t, lossy, flag); !strings.Contains(stderr, want) {
			t.Errorf("with %s it says:\n%s", flag, stderr)
		}
	}
}

func TestDepthLimitIsNoFaultInACaption(t *testing.T) {
	svg := testprog.Succeed(t, "report", testprog.WriteFile(t, "in", "main;a 3\n[truncated: no-rule];b 1\n"), "--max-depth", "1", "--format", "svg").Stdout
	if !strings.Contains(svg, "4 samples, 75.0% in ") {
		t.Errorf("got %s", svg)
	}
}
