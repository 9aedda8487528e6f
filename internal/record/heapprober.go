//go:build linux

package record

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/capture/starts"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/probe"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// A heapProber keeps the allocators of the target's processes probed. It implements starts.Watcher.
type heapProber struct {
	program  *bpf.Sampler
	removing sync.WaitGroup

	mutex      sync.Mutex
	processes  map[int]map[capture.FileID]bpf.HeapProbes // nil once the recording has ended
	files      map[fileVersion]probe.Allocator
	sawMalloc  bool
	collectors map[string]bool
	doubts     []string
}

type fileVersion struct {
	capture.FileID
	size, modified int64
}

func newHeapProber(program *bpf.Sampler) *heapProber {
	return &heapProber{
		program: program, processes: map[int]map[capture.FileID]bpf.HeapProbes{}, files: map[fileVersion]probe.Allocator{}, collectors: map[string]bool{},
	}
}

func (h *heapProber) doubt(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(h.doubts, text) {
		h.doubts = append(h.doubts, text)
	}
}

// Look implements starts.Watcher.
func (h *heapProber) Look(pid int) bool {
	sawNew, _ := h.look(pid, true)
	return sawNew
}

// Exec implements starts.Watcher.
func (h *heapProber) Exec(pid int) {
	h.Look(pid)
	if procfs.IsSetID(pid) {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.doubt("a set-user-ID program ran, and the kernel then hides its code, children and execs; so their stacks are unknown, and what an exec has freed may show as live")
	}
}

// look reports whether the process has a file that it had not, and whether any probe was set.
func (h *heapProber) look(pid int, mayBeNew bool) (sawNew, probed bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.processes == nil || h.processes[pid] == nil && !mayBeNew {
		return false, false
	}
	if h.processes[pid] == nil {
		h.processes[pid] = map[capture.FileID]bpf.HeapProbes{}
	}
	mappings, tid, _ := procfs.Maps(pid) // it may have ended
	if len(mappings) > 0 && tid != pid {
		h.doubt(mainThreadGone)
	}
	for _, m := range mappings {
		if !m.Executable || m.File.Inode == 0 || len(h.processes[pid][m.File]) > 0 { // a probe keeps its file's number from being used again
			continue
		}
		probes, err := h.probeFile(pid, procfs.Path(tid, fmt.Sprintf("map_files/%x-%x", m.Start, m.End)), m)
		if err != nil && !procfs.IsGone(err) {
			h.doubt("the allocator in %s cannot be probed, so what it allocates is missing: %v", m.Path, err)
		}
		_, isOld := h.processes[pid][m.File]
		sawNew = sawNew || !isOld
		h.processes[pid][m.File] = probes
		probed = probed || len(probes) > 0
	}
	return sawNew, probed
}

func (h *heapProber) probeFile(pid int, path string, m capture.Mapping) (bpf.HeapProbes, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	version := fileVersion{m.File, info.Size(), info.ModTime().UnixNano()}
	allocator, isKnown := h.files[version]
	if !isKnown {
		allocator, err = probe.FindAllocator(path)
		if err != nil && !errors.Is(err, elf.ErrNotELF) { // a JIT may map any file
			return nil, err
		}
		h.files[version] = allocator
	}
	h.sawMalloc = h.sawMalloc || allocator.HasMalloc
	if allocator.Collector != "" {
		h.collectors[allocator.Collector] = true
	}
	if allocator.HidesNew {
		h.doubt("an operator new in %s cannot be probed safely, so its blocks are seen only if it calls malloc", m.Path)
	}
	if len(allocator.Sites) == 0 {
		return nil, nil
	}
	return h.program.ProbeHeap(pid, path, allocator.Sites)
}

// Forget implements starts.Watcher.
func (h *heapProber) Forget(pid int) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, probes := range h.processes[pid] {
		h.removing.Go(probes.Remove)
	}
	delete(h.processes, pid)
}

// stop may be called again. The probes are gone once removing is done.
func (h *heapProber) stop() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.processes != nil {
		h.program.StopHeap()
	}
	for _, files := range h.processes {
		for _, probes := range files {
			h.removing.Go(probes.Remove)
		}
	}
	h.processes = nil
}

// startHeld starts a command, and holds each of its processes until that is probed.
func (h *heapProber) startHeld(cmd *exec.Cmd) (ended <-chan struct{}, err error) {
	err = startTraced(cmd, func(pid int) (err error) {
		ended, err = starts.Follow(pid, h)
		return err
	})
	return ended, err
}
