//go:build !linux

package dump

import (
	"fmt"

	"github.com/truestack-dev/truestack/internal/dumped"
)

// keepRunning needs timers that only Linux has.
func keepRunning() (done func()) { return func() {} }

// Process dumps a running process, which only Linux allows.
func Process(id int, _ Options) (*dumped.Process, error) {
	return nil, fmt.Errorf("cannot dump process %d: running processes can be read only on Linux", id)
}

// Samples is like Process.
func Samples(id, _ int, options Options) (*dumped.Process, error) { return Process(id, options) }
