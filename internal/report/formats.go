package report

import (
	"errors"
	"fmt"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture/perfdata"
	"github.com/truestack-dev/truestack/internal/output/folded"
	"github.com/truestack-dev/truestack/internal/output/pprof"
	"github.com/truestack-dev/truestack/internal/profile"
)

// A format is a kind of file that holds a profile.
type format struct {
	name      string
	recognize func(head []byte) bool // is shown the first headSize bytes
	read      func(*input) (*profile.Profile, error)
	timed     bool // it says when each sample was taken
}

// The first format that recognizes a file reads it, so the least distinctive come last.
var formats = []format{
	{name: "perf.data", recognize: perfdata.Recognize, read: readPerfData, timed: true},
	{name: "pprof profile", recognize: pprof.Recognize, read: readPprof},
	{name: "file of folded stacks", recognize: folded.Recognize, read: readFolded},
}

func recognize(head []byte) (*format, error) {
	if len(head) == 0 {
		return nil, errors.New("it is empty")
	}
	var names []string
	for i := range formats {
		if formats[i].recognize(head) {
			return &formats[i], nil
		}
		names = append(names, formats[i].name)
	}
	return nil, fmt.Errorf("it is none of these: %s", strings.Join(names, ", "))
}

func readPprof(in *input) (*profile.Profile, error) {
	p, err := pprof.ReadAny(in, in.Event)
	if err == nil {
		err = addSymbols(p, in, inPprof)
	}
	return p, err
}

func readFolded(in *input) (*profile.Profile, error) { return folded.Read(in) }
