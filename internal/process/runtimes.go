package process

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/runtime/hotspot"
	"github.com/truestack-dev/truestack/internal/runtime/jit"
	v8 "github.com/truestack-dev/truestack/internal/runtime/v8"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// detectors lists the sources of generated code, from the one that knows most about it.
var detectors = []vm.Detector{
	hotspot.Detect,
	v8.Detect,
	jit.Detect, // it answers for all generated code, so it stays last
}

// runtimes are the readers of one process's generated code.
type runtimes struct {
	target  *vm.Target
	readers []vm.Reader // by detector, nil where it has found nothing; empty if none has

	fileIndex map[string]int // into target.Files, by path
}

func (r *runtimes) detect(m vm.Mapped) {
	if !isAnonymous(capture.TrimDeleted(m.Path)) {
		r.noteFile(m)
	}
	for i, detect := range detectors {
		if len(r.readers) > 0 && r.readers[i] != nil {
			continue
		}
		var reader vm.Reader
		if err := mapped.Guard(func() { reader = detect(r.target, m) }); err != nil {
			r.target.Warn(fmt.Errorf("cannot read %s: %w", m.Path, err))
		}
		if reader != nil {
			if len(r.readers) == 0 {
				r.readers = make([]vm.Reader, len(detectors))
			}
			r.readers[i] = reader
		}
	}
}

func (r *runtimes) noteFile(m vm.Mapped) {
	const maxFiles = 4096
	files := &r.target.Files
	if i, known := r.fileIndex[m.Path]; known {
		(*files)[i] = m
		return
	}
	if r.fileIndex == nil || len(*files) == maxFiles {
		*files, r.fileIndex = slices.Delete(*files, 0, len(*files)/2), map[string]int{}
		for i := range *files {
			r.fileIndex[(*files)[i].Path] = i
		}
	}
	r.fileIndex[m.Path], *files = len(*files), append(*files, m)
}

// lookup asks the readers about an address in a mapping.
func (r *runtimes) lookup(addr, time uint64, mapping codemap.Range[*unwind.Code], generated bool) codemap.Range[*unwind.Code] {
	rest := mapping
	for _, reader := range r.readers {
		if reader == nil {
			continue
		}
		switch start, end := reader.Claims(); {
		case generated || start <= addr && addr < end:
			if found, ok := reader.Lookup(addr, time, mapping); ok {
				return found
			}
			// The readers may know the very next address.
			rest.Start, rest.End = addr, addr+1
		case end <= addr:
			rest.Start = max(rest.Start, end)
		default:
			rest.End = min(rest.End, start)
		}
	}
	return rest
}

func (r *runtimes) close() {
	for _, reader := range r.readers {
		if closer, ok := reader.(io.Closer); ok {
			_ = closer.Close() // they only read
		}
	}
	r.readers, r.target.Files, r.fileIndex = nil, nil, nil
}

// MaxDelay returns how soon after a sample its walk should happen, or limit if that is sooner.
func (s *Space) MaxDelay(limit time.Duration) time.Duration {
	for _, reader := range s.runtimes.readers {
		if reader != nil && reader.MaxDelay() > 0 {
			limit = min(limit, reader.MaxDelay())
		}
	}
	return limit
}
