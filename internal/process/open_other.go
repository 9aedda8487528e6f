//go:build !linux

package process

import (
	"errors"
	"os"

	"github.com/truestack-dev/truestack/internal/capture"
)

func openMapped(capture.Thread, capture.Mapping) (*os.File, bool, error) {
	return nil, false, errors.ErrUnsupported
}
