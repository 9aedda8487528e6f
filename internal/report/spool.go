package report

import (
	"fmt"
	"os"
)

// A spool is a temporary file for content that must be read more than once, and may not fit in memory.
type spool struct {
	*os.File
	named bool
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "truestack-input-")
	if err != nil {
		return nil, fmt.Errorf("it must be copied to a folder that TMPDIR names: %w", err)
	}
	// With no name, it cannot be left behind. Only Windows cannot unlink a file that is open.
	err = os.Remove(file.Name())
	return &spool{file, err != nil}, nil
}

func (s *spool) discard() {
	_ = s.Close()
	if s.named {
		_ = os.Remove(s.Name())
	}
}
