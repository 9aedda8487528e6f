package testprog

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A Spike is the default outputs of some seconds of steady(), in the middle of which 200 ms belong to spike().
type Spike struct {
	Saved, Page string
	Began       time.Time // by the program's own clock
}

// RecordSpike records one.
func RecordSpike(t testing.TB, length int) Spike {
	t.Helper()
	dir := t.TempDir()
	s := Spike{Saved: filepath.Join(dir, "truestack.pb.gz"), Page: filepath.Join(dir, "truestack.html")}
	printed := Run(t, dir, Truestack(t), "record", "--", Compile(t, "gcc", "-O2", "-g", Testdata("report", "spike.c")), strconv.Itoa(length))
	seconds, err := strconv.ParseFloat(strings.TrimSpace(printed), 64)
	if err != nil {
		t.Fatal(err)
	}
	s.Began = time.UnixMicro(int64(seconds * 1e6))
	return s
}

// LineWeights are the numbers of samples of one line of source.
type LineWeights struct{ Self, Total string }

// Pprof runs "go tool pprof" in a folder. With a release's flags, most of that tool has been compiled already.
func Pprof(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := goCommand(append([]string{"tool", "pprof"}, args...)...)
	cmd.Dir = dir
	return Output(t, cmd)
}

// PprofList returns what "go tool pprof -list" gives the lines of a function that have any.
func PprofList(t testing.TB, profile, function string) map[string]LineWeights {
	t.Helper()
	listing := Pprof(t, t.TempDir(), "-sample_index=samples", "-list", "^"+function+"$", profile)
	lines := map[string]LineWeights{}
	for _, match := range regexp.MustCompile(`(?m)^ +(\d+|\.) +(\d+) +(\d+):`).FindAllStringSubmatch(listing, -1) {
		lines[match[3]] = LineWeights{strings.Replace(match[1], ".", "0", 1), match[2]}
	}
	if len(lines) == 0 {
		t.Fatalf("pprof lists no line:\n%s", listing)
	}
	return lines
}
