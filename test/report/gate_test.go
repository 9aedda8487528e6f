package report_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func wantVerdict(t *testing.T, status int, reason string, args ...string) {
	t.Helper()
	if r := testprog.Try(t, nil, append([]string{"report"}, args...)...); r.Status != status || !strings.Contains(r.Stderr, reason) {
		t.Errorf("%v ends with %d, want %d and %q in:\n%s", args, r.Status, status, reason, r.Stderr)
	}
}

// BenchmarkGate in bench/report counts the verdicts on many pairs.
func TestGateJudgesRecordings(t *testing.T) {
	dir, prog := t.TempDir(), buildWork(t)
	record := func(name, rate, rows, index string) string {
		testprog.Succeed(t, "record", "-F", rate, "-o", dir+name, "--", prog, rows, index)
		return dir + name
	}
	base, same, slower := record("/base.pb.gz", "1999", "300", "300"), record("/same.pb.gz", "3999", "300", "300"), record("/slower.pb.gz", "1999", "700", "300")
	wantVerdict(t, 0, "the total ", same, "--base", base, "--fail-above", "10%")
	wantVerdict(t, 3, "the total grew by more than 10%", slower, "--base", base, "--fail-above", "10%", "-o", dir+"/change.html")
	wantVerdict(t, 0, "did not grow by more than 150%", slower, "--base", base, "--fail-above", "150%")
	wantVerdict(t, 3, `"^parse_" matches grew`, slower, "--base", base, "--fail-above", "50%", "--focus", "^parse_")
	wantVerdict(t, 0, `"^build_" matches`, slower, "--base", base, "--fail-above", "10%", "--focus", "^build_")
	wantVerdict(t, 1, "--focus matches no function", slower, "--base", base, "--fail-above", "10%", "--focus", "misspelt")
	wantVerdict(t, 2, "such as 10%", slower, "--base", base, "--fail-above", "0.1")
	wantVerdict(t, 2, "need --base", slower, "--fail-above", "10%")
	testprog.ReadFile(t, dir+"/change.html")
}

func TestNoiseFollowsHowTheSamplesWereTaken(t *testing.T) {
	file := func(fields string, count int) string {
		return testprog.WriteFile(t, "a.jsonl", fmt.Sprintf(`{%s "count": %d, "end": "complete", "frames": [{"function": "run"}]}`, fields, count))
	}
	const counted = `"event": "uprobe:run", "every": 1,`
	wantVerdict(t, 0, "too few samples show it", file("", 26), "--base", file("", 20), "--fail-above", "10%")
	wantVerdict(t, 3, "20 → 26, +6 (+30.0% ± 0.0%)", file(counted, 26), "--base", file(counted, 20), "--fail-above", "10%")
	wantVerdict(t, 3, "grew", file(`"lost": 1000,`, 2000), "--base", file("", 2000), "--fail-above", "10%")
	wantVerdict(t, 3, "grew", file(`"lost": 1000,`, 2000), "--base", file("", 2000), "--fail-above", "10%", "--exact-only")
	wantVerdict(t, 1, "cannot compare", file(counted, 26), "--base", file("", 20), "--fail-above", "10%")
	wantVerdict(t, 1, "cannot compare", file(`"event": "cpu", "unit": "nanoseconds",`, 26), "--base", file("", 20), "--fail-above", "10%")
	heap := func(megabytes int) string {
		return file(fmt.Sprintf(`"event": "heap", "unit": "bytes", "every": 16384, "value": %d,`, megabytes<<20), 1)
	}
	wantVerdict(t, 3, "100MiB → 120MiB", heap(120), "--base", heap(100), "--fail-above", "10%")

	table := testprog.Succeed(t, "report", testprog.WriteFile(t, "new", "main;a 3000\nmain;b 310\nmain;c 2690\n"), "--base", testprog.WriteFile(t, "old", "main;a 1000\nmain;b 300\nmain;c 700\n")).Stdout
	const want = "0.0 50.0% 50.0% 0.0 50.0% 50.0% +2,000 +2,000 a +9.8 35.0% 44.8% +9.8 35.0% 44.8% +1,990 +1,990 c -9.8 15.0% 5.2% -9.8 15.0% 5.2% ~+10 ~+10 b"
	if words := strings.Join(strings.Fields(table), " "); !strings.Contains(words, want) || !strings.Contains(words, "in all: 2,000 → 6,000 samples, +4,000 (+200.0%") {
		t.Errorf("the table is:\n%s", table)
	}
}

func TestPartOfABaseIsNotWeighedByWhatTheWholeHasLost(t *testing.T) {
	const sample = `{%s "name": %q, "tid": %d, "count": %d, "end": %q, "frames": [{"function": "run"}]}` + "\n"
	grown := testprog.WriteFile(t, "new.jsonl", fmt.Sprintf(sample, "", "chosen", 1, 2000, "complete"))
	chosen := fmt.Sprintf(sample, "", "chosen", 1, 1000, "complete")
	lossy := testprog.WriteFile(t, "lossy.jsonl", chosen+fmt.Sprintf(sample, `"lost": 9000,`, "other", 2, 9000, "complete"))
	for _, name := range []string{"part.pb.gz", "part.jsonl"} {
		part := filepath.Join(t.TempDir(), name)
		testprog.Succeed(t, "report", lossy, "--thread", "chosen", "-o", part)
		wantVerdict(t, 3, "grew", grown, "--base", part, "--fail-above", "10%")
	}
	exact := filepath.Join(t.TempDir(), "exact.pb.gz")
	testprog.Succeed(t, "report", testprog.WriteFile(t, "cut.jsonl", chosen+fmt.Sprintf(sample, "", "other", 2, 9000, "no-rule")), "--exact-only", "-o", exact)
	wantVerdict(t, 3, "grew", grown, "--base", exact, "--thread", "chosen", "--fail-above", "10%")
}

func TestMissingFramesPassNoGate(t *testing.T) {
	base := testprog.WriteFile(t, "old", "main;handle;work 1000\n")
	cut := testprog.WriteFile(t, "new", "main;handle;work 1000\n[truncated: memory-missing];work 2000\n")
	wantVerdict(t, 3, "the total grew", cut, "--base", base, "--fail-above", "10%", "--exact-only")
	wantVerdict(t, 1, "cannot be judged", cut, "--base", base, "--fail-above", "10%", "--focus", "handle")
	wantVerdict(t, 0, "did not grow", cut, "--base", cut, "--fail-above", "10%", "--focus", "handle")
	wantVerdict(t, 1, "matches no function in the new profile", testprog.WriteFile(t, "stripped", "app+0x10 3000\n"), "--base", base, "--fail-above", "10%", "--focus", "handle")
}
