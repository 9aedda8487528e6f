//go:build !linux

package report

import (
	"io/fs"

	"github.com/truestack-dev/truestack/internal/capture"
)

// idOf knows nothing: no file here can be the very one that Linux mapped.
func idOf(string, fs.FileInfo) capture.FileID { return capture.FileID{} }
