package dump

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/format/mapped"
)

// errOtherFormat is how a file source passes a file on to the next.
var errOtherFormat = failure.New(failure.ErrFormat, `it is not a core file, a Zephyr coredump, or a log with a line "#CD:BEGIN#"`)

// fileSources are tried in order. The data is valid only during the call.
var fileSources = []func(data []byte, options Options) (*dumped.Process, error){dumpCore, dumpCompressedCore, dumpZephyr}

// File dumps the program whose state a file holds.
func File(path string, options Options) (*dumped.Process, error) {
	file, err := mapped.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var result *dumped.Process
	err = errOtherFormat
	fault := mapped.Guard(func() {
		for _, source := range fileSources {
			result, err = source(file.Data, options)
			if !errors.Is(err, errOtherFormat) {
				return
			}
		}
	})
	err = cmp.Or(fault, err)
	if err != nil {
		return nil, fmt.Errorf("cannot dump %s: %w", path, err)
	}
	return result, nil
}
