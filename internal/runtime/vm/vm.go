// Package vm is what the readers of generated code have in common. A reader works from outside the
// process, whether that is running or a core file.
package vm

import (
	"io"
	"time"

	"github.com/truestack-dev/truestack/codemap"
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/unwind"
)

// A Target is what a reader may use of its process.
type Target struct {
	CPU arch.CPU
	PID int // 0 for a core file
	// Memory is the process as it is now, which may be later than the snapshot being walked.
	Memory io.ReaderAt
	Warn   func(error) // repeats are dropped
}

// A Mapped is one executable mapping.
type Mapped struct {
	capture.Mapping
	File *elf.File // nil if it is not an ELF file
	Bias uint64
}

// A Detector is shown each executable mapping of a process until it returns a reader. It runs inside
// a mapped.Guard, and must be quick to say no.
type Detector func(target *Target, mapped Mapped) Reader

// A Reader describes the code that one runtime has generated in one process. One that holds files
// open is also an io.Closer.
type Reader interface {
	// Lookup returns the code that was at addr at the given time, if the runtime knows better than
	// the mapping there. The walker uses the range for other addresses of the same stack, so it
	// must not reach into code that the reader would answer differently for.
	Lookup(addr, time uint64, mapping codemap.Range[*unwind.Code]) (codemap.Range[*unwind.Code], bool)
	// Claims returns the span of file-backed code that Lookup also wants to be asked about, such as
	// an interpreter that was compiled ahead of time. It is always asked about anonymous memory.
	Claims() (start, end uint64)
	// MaxDelay is how soon after a sample the walk should happen, or 0 if that does not matter.
	MaxDelay() time.Duration
}
