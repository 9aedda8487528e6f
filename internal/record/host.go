//go:build linux

package record

import (
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/format/kallsyms"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/profile"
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

// wallTime converts a recent time on the kernel's monotonic clock.
func wallTime(monotonic uint64) time.Time {
	// A time namespace shifts our reading of that clock, so an unlikely age is not believed.
	age := time.Duration(clock.Now() - monotonic)
	if age < 0 || age > 10*time.Second {
		age = 0
	}
	return time.Now().Add(-age)
}

// checkStartTime allows for a time namespace too. The first sample then has to stand for the start.
func checkStartTime(p *profile.Profile) {
	const slack = time.Second
	if len(p.Timeline) == 0 {
		return
	}
	first := p.Ticks()[0].Time
	if since := time.Duration(first - p.StartTime); since < -slack || since > p.Duration+slack {
		p.StartTime = first
	}
}

func liveKernel(noSymbols bool) *stack.Module {
	kernel := kallsyms.Running()
	if !noSymbols {
		kernel.Symbols = &kallsyms.Live{}
	}
	return kernel
}
