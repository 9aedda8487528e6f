//go:build !linux

package mapfile

import (
	"errors"
	"os"

	"github.com/truestack-dev/truestack/internal/capture"
)

// Open needs Linux.
func Open(capture.Thread, capture.Mapping) (*os.File, bool, error) {
	return nil, false, errors.ErrUnsupported
}
