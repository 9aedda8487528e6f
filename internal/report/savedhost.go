package report

import (
	"bytes"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfdata"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// savedHost is a machine of which only some files are left. It implements tracker.Host.
type savedHost struct {
	binaries     *binaries
	modules      *objfile.Modules
	rec          *perfdata.Recording
	replacements *replacements
}

func (h *savedHost) NewSpace(pid int) *process.Space {
	space := process.NewSpace(h.modules, 0, bytes.NewReader(nil))
	space.SetOrigin(vm.Origin{PID: pid, Root: h.binaries.in.Sysroot})
	return space
}

func (h *savedHost) Opener(_ capture.Thread, at uint64) objfile.Opener {
	return func(m capture.Mapping) (*objfile.Module, error) {
		w := wanted{path: capture.TrimDeleted(m.Path), buildID: m.BuildID, file: m.File}
		w.isReplaced = h.replacements.hold(m, at)
		w.pathIsShared = m.BuildID == "" && h.rec.HasSeveralBuilds(m.Path)
		return h.binaries.open(w, h.modules)
	}
}

func (*savedHost) Reread(int, *process.Space, uint64) (map[int]string, error) { return nil, nil }
