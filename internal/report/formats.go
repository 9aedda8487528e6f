package report

import (
	"fmt"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture/perfdata"
	"github.com/truestack-dev/truestack/internal/capture/zephyr"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/input/folded"
	"github.com/truestack-dev/truestack/internal/input/jsonl"
	"github.com/truestack-dev/truestack/internal/input/pprof"
	"github.com/truestack-dev/truestack/internal/profile"
)

// A format is a kind of file that holds a profile.
type format struct {
	name       string
	recognize  func(head []byte) bool // is shown the first headSize bytes
	read       func(*input) (*profile.Profile, error)
	cutsWindow bool // its reader leaves out the samples that are not in the window
	isLog      bool
}

// The first format that recognizes a file reads it, so the least distinctive come last.
var formats = []format{
	{name: "perf.data", recognize: perfdata.Recognize, read: readPerfData, cutsWindow: true},
	{name: "pprof profile", recognize: pprof.Recognize, read: readPprof},
	{name: "Zephyr log", recognize: zephyr.HasPerfBuffer, read: readZephyr, isLog: true},
	{name: ".jsonl file", recognize: jsonl.Recognize, read: readJSONL},
	{name: "file of folded stacks", recognize: folded.Recognize, read: readFolded},
}

func recognize(in *input) (*format, error) {
	if len(in.head) == 0 {
		return nil, failure.New(failure.ErrFormat, "it is empty")
	}
	var names []string
	for i := range formats {
		// A log can have any amount of other output first. Folded stacks have no use for --elf.
		takesRest := formats[i].isLog && len(in.ELFs) > 0 && !jsonl.Recognize(in.head) && len(in.head) == headSize
		if takesRest || formats[i].recognize(in.head) {
			return &formats[i], nil
		}
		names = append(names, formats[i].name)
	}
	return nil, failure.Of(failure.ErrFormat, fmt.Errorf("it is none of these: %s", strings.Join(names, ", ")))
}

func readPprof(in *input) (*profile.Profile, error) {
	p, err := pprof.Read(in, in.Event, in.Timing)
	if err == nil {
		err = addSymbols(p, in)
	}
	return p, err
}

func readJSONL(in *input) (*profile.Profile, error) {
	p, err := jsonl.Read(in, in.Timing)
	if err == nil {
		err = addSymbols(p, in)
	}
	return p, err
}

func readFolded(in *input) (*profile.Profile, error) { return folded.Read(in) }
