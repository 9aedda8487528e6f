//go:build linux

package record

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/format/kallsyms"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/stack"
)

// liveHost is this machine, now. It implements tracker.Host.
type liveHost struct {
	modules *objfile.Modules
	session *perfevent.Session // nil if the source reads the mappings with each sample
}

func (h liveHost) NewSpace(pid int) *process.Space { return process.NewLiveSpace(h.modules, pid) }

func (h liveHost) Opener(thread capture.Thread, at uint64) objfile.Opener {
	return h.modules.LiveOpener(thread, wallTime(at))
}

func (h liveHost) Reread(pid int, space *process.Space, at uint64) (map[int]string, error) {
	if h.session == nil {
		return nil, nil
	}
	tids, err := procfs.Threads(pid)
	if err != nil {
		return nil, err
	}
	names := map[int]string{}
	for _, tid := range tids {
		if status, err := procfs.ReadStatus(tid); err == nil {
			names[tid] = status.Name
		}
	}
	mappings, tid, err := procfs.Maps(pid)
	if err != nil || len(mappings) == 0 { // one that is ending has given them up
		return names, err
	}
	// We are behind the process, which may have gone on to another program.
	mappings, ok := h.session.StillTrue(pid, slices.DeleteFunc(mappings, func(m capture.Mapping) bool { return !m.Executable }))
	if !ok {
		return nil, nil
	}
	space.ReplaceLive(mappings, tid, at)
	return names, nil
}

func liveKernel(noSymbols bool) *stack.Module {
	kernel := kallsyms.Running()
	if !noSymbols {
		kernel.Symbols = &kallsyms.Live{}
	}
	return kernel
}
