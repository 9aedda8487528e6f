// Package vm is what the readers of generated code have in common. A reader works from outside the
// process, whether that is running or a core file.
package vm

import (
	"io"
	"os"
	"time"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A Target is what a reader may use of its process.
type Target struct {
	CPU arch.CPU
	PID int // 0 for a core file
	// Memory is the process as it is now, which may be later than the snapshot being walked.
	Memory io.ReaderAt
	Warn   func(error) // repeats are dropped
	// StandsStill says that a thread does not run between its snapshot and its walk, so what its
	// frames point to is still there.
	StandsStill bool

	// Files are the executable mappings of files that the process has made, the latest of each path.
	Files []Mapped
	// Open opens the very file that a mapping holds. It is nil unless the process is running here.
	Open func(capture.Mapping) (*os.File, error)
	// Origin is nil if the process is running here, or nothing is known of it.
	Origin *Origin
}

// An Origin says where to find the files that a process has left behind.
type Origin struct {
	PID, UID int
	Root     string // the folder that stands for the process's "/", or empty for our own
}

// A Mapped is one executable mapping.
type Mapped struct {
	capture.Mapping
	File *elf.File // nil if it is not an ELF file
	Bias uint64
	Code *unwind.Code // what it is without a reader
	// Generated says that it is memory that a JIT may fill: anonymous, or of a file that is no program.
	Generated bool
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

// A Watcher is a Reader that needs to have looked at its process shortly before a sample as well.
type Watcher interface {
	// Watch is called between batches of samples.
	Watch()
}
