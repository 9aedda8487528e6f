package record_test

import (
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestFlagThatCannotRepeatSaysSo(t *testing.T) {
	r := &testprog.Recording{Flags: strings.Fields("-e offcpu -e cpu --hide a --hide b -F 99")}
	r.Run(t, "true", "-F", "1", "-F", "2")
	if want := `--event was given 2 times and takes one value, so only the last, "cpu", counts`; !strings.Contains(r.Stderr, want) || strings.Count(r.Stderr, "was given") != 1 {
		t.Errorf("got:\n%s", r.Stderr)
	}
	if report := testprog.Succeed(t, "report", testprog.WriteFile(t, "in", "a;b 1\n"), "--top", "1", "--top=2"); !strings.Contains(report.Stderr, "--top was given 2 times") {
		t.Errorf("got:\n%s", report.Stderr)
	}
}
