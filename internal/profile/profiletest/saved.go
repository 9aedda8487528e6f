package profiletest

import (
	"compress/gzip"
	"io"

	"github.com/truestack-dev/truestack/internal/input/pprof"
	"github.com/truestack-dev/truestack/internal/profile"
)

// ReadSaved reads a pprof file as it is written, and adds no names.
func ReadSaved(file io.Reader) (*profile.Profile, error) {
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	return pprof.Read(unzipped, "", profile.AllTimes)
}
