package profiletest

import (
	"compress/gzip"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/input/pprof"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// ReadSaved reads a pprof file as it is written, and adds no names.
func ReadSaved(file io.Reader) (*profile.Profile, error) {
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	return pprof.Read(unzipped, "", profile.AllTimes)
}

// Open is ReadSaved for a test's own file.
func Open(t testing.TB, path string) *profile.Profile {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	p, err := ReadSaved(file)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// ByThread counts the folded stacks, each after the name of its thread.
func ByThread(p *profile.Profile, view stack.View) map[string]int {
	stacks := map[string]int{}
	for _, sample := range p.Samples {
		names := []string{p.Threads[sample.Thread].Name}
		for _, frame := range slices.Backward(p.Stack(sample.Stack, stack.Filter{View: view}, nil).Frames) {
			names = append(names, frame.Function)
		}
		stacks[strings.Join(names, ";")] += int(sample.Count)
	}
	return stacks
}
