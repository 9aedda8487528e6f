//go:build linux

package record

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/probe"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/tracker"
)

const (
	// A stack that holds 50 MB then has 3,000 samples, and a standard error of under 2%.
	defaultHeapInterval = 16 << 10
	maxHeapBlocks       = 1 << 21
)

// heapOptions returns nil for any other event.
func (o *Options) heapOptions() (*bpf.HeapOptions, error) {
	switch {
	case !o.Event.heap:
		return nil, nil
	case !o.Target.isFamily():
		return nil, errors.New("it would slow every program on the machine that calls malloc; give a command or -p")
	case o.Capture == CapturePerf:
		return nil, errProbesNeedBPF
	}
	if err := errors.Join(procfs.CheckNamespace(), probe.CheckUprobes()); err != nil {
		return nil, err
	}
	return &bpf.HeapOptions{MaxBlocks: maxHeapBlocks, SingleProbes: !bpf.HasProbeLinks()}, nil
}

const mainThreadGone = "a process went on after its main thread had ended, and the kernel then drops its probes; what it freed from then on may show as live"

// heapHandler is a tracker that also probes what no held process has shown.
type heapHandler struct {
	*tracker.Tracker
	prober *heapProber
	isHeld bool           // the target is a command
	lonely map[int]uint64 // since when a process has had no main thread
}

// The threads of a process that exits end within this time of each other.
const exitSpread = uint64(250 * time.Millisecond)

func (h heapHandler) warn(text string) {
	h.prober.mutex.Lock()
	defer h.prober.mutex.Unlock()
	h.prober.doubt("%s", text)
}

const lateHeapProbes = "with -p, a new process or program is probed a moment after it starts, so its first allocations are missing; a command's are not"

func (h heapHandler) Map(at uint64, thread capture.Thread, mapping capture.Mapping) {
	h.Tracker.Map(at, thread, mapping)
	if mapping.File.Inode == 0 {
		return
	}
	if _, probed := h.prober.look(thread.PID, false); probed && !h.isHeld {
		h.warn(lateHeapProbes)
	}
}

func (h heapHandler) Fork(at uint64, parent, child capture.Thread) {
	h.Tracker.Fork(at, parent, child)
	if child.PID != parent.PID {
		delete(h.lonely, child.PID)
		if !h.isHeld {
			h.prober.Look(child.PID)
			h.warn(lateHeapProbes)
		}
	}
}

func (h heapHandler) Exec(at uint64, thread capture.Thread) {
	h.Tracker.Exec(at, thread)
	if _, wasOtherThread := h.lonely[thread.PID]; wasOtherThread && !h.isHeld {
		h.prober.Forget(thread.PID)
		h.prober.Look(thread.PID)
	}
	delete(h.lonely, thread.PID)
}

func (h heapHandler) Exit(at uint64, thread capture.Thread) {
	h.Tracker.Exit(at, thread)
	if thread.TID == thread.PID {
		h.lonely[thread.PID] = at
	}
	h.checkLonely(thread.PID, at)
	if h.HasEnded(thread.PID) {
		delete(h.lonely, thread.PID)
		if !h.isHeld {
			h.prober.Forget(thread.PID)
		}
	}
}

func (h heapHandler) checkLonely(pid int, now uint64) {
	if since, ok := h.lonely[pid]; ok && now > since+exitSpread {
		h.warn(mainThreadGone)
	}
}

// endHeap follows the last read.
func (r *Recorder) endHeap() {
	h := r.heap.prober
	for pid := range r.heap.lonely {
		r.heap.checkLonely(pid, clock.Now())
	}
	if err := r.tracker.EndHeap(h.program.LiveBlocks); err != nil {
		r.caveat("the live blocks could not all be read, so some are missing: %v", err)
	}
	faults := h.program.HeapFaults()
	if faults.LostNotes > 0 {
		r.caveat("%s of mmap and munmap came faster than they could be read, so a mapping that shows as live may have been freed", terminal.Count(int64(faults.LostNotes), "call"))
	}
	if faults.UnseenFrees > 0 {
		r.caveat("%s had been freed by a function that is not probed, so others that show as live may have been too", terminal.Count(int64(faults.UnseenFrees), "sampled block"))
	}
	if faults.Untracked > 0 {
		r.caveat("%s found no room among the live ones, and may be live though not shown; raise --every", terminal.Count(int64(faults.Untracked), "sampled block"))
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, doubt := range h.doubts {
		r.caveat("%s", doubt)
	}
	if len(h.collectors) > 0 {
		r.caveat("objects in the heap of %s are not seen, only what the runtime takes through malloc or the C library's mmap; use its own heap profiler",
			strings.Join(slices.Sorted(maps.Keys(h.collectors)), " and "))
	} else if !h.sawMalloc {
		r.caveat("the target has no function named malloc; a static program must keep its symbols")
	}
}
