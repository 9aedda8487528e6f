//go:build linux

package halting

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// never is the time of what has not happened.
const never = 0

type process struct {
	pid       int
	folder    procfs.Folder
	since     uint64 // when it was first followed
	left      atomic.Bool
	refusedAt atomic.Uint64 // when a halt was last refused, unless one has worked since

	// These are the ticker's.
	threads   map[int]*thread
	ranBefore bool // its threads have CPU time from before it was followed, and have not been listed yet

	mu           sync.Mutex
	view         view
	memory       procfs.Memory // it comes to an end with the program that it was opened for
	refusalNoted bool
}

// A view is a process's memory as it was last read.
type view struct {
	program   int // counts those that the process has been seen to run
	footprint procfs.Footprint
	mappings  []capture.Mapping
	readAt    uint64
}

func openProcess(pid int) (*process, error) {
	folder, err := procfs.OpenFolder(pid)
	return &process{pid: pid, folder: folder, threads: map[int]*thread{}, memory: procfs.Memory{PID: pid}}, err
}

func (p *process) close() {
	p.folder.Close()
	_ = p.memory.Close() // it was only read
}

func (p *process) mainThread() capture.Thread { return capture.Thread{PID: p.pid, TID: p.pid} }

// refresh brings the view of a process up to date through one of its threads, and tells of what has changed.
// While that thread is halted, the code that it is in stays mapped.
func (s *Sampler) refresh(p *process, tid int) (view, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	footprint, err := p.folder.Footprint()
	if err != nil {
		return view{}, err
	}
	before := p.view
	after := view{program: before.program, footprint: footprint, readAt: clock.Now()}
	if p.hasNewProgram(footprint) {
		after.program++
		before = view{program: before.program}
	}
	// Listing the mappings would be most of a halt. New code does not run without a page fault, unless its
	// pages were there before and have only been moved or made executable.
	const maxAge = uint64(20 * time.Millisecond)
	if footprint == before.footprint && after.readAt < before.readAt+maxAge {
		return before, nil
	}
	after.mappings, err = p.folder.Maps(tid)
	if err != nil {
		p.view = view{program: before.program}
		return view{}, err
	}
	p.view = after
	if s.options.Alone {
		s.tellChanges(capture.Thread{PID: p.pid, TID: tid}, before, after)
	}
	return after, nil
}

// hasNewProgram also holds the first time. The old memory outlives an exec if vfork has shared it.
func (p *process) hasNewProgram(now procfs.Footprint) bool {
	var scrap [1]byte
	before := p.view.footprint
	_, err := p.memory.ReadAt(scrap[:], 0)
	hasMoved := now.StackStart != before.StackStart && now.StackStart != 0
	if p.view.readAt != never && !errors.Is(err, io.EOF) && now.Borrowed == before.Borrowed && !hasMoved {
		return false
	}
	_ = p.memory.Close()                // it was only read
	_, _ = p.memory.ReadAt(scrap[:], 0) // which opens the new program's
	return true
}

// tellChanges makes the first program that is seen of any process an exec. A forked one is thus read afresh.
func (s *Sampler) tellChanges(thread capture.Thread, before, after view) {
	var added []capture.Mapping
	for _, m := range after.mappings {
		if m.Executable && !slices.Contains(before.mappings, m) {
			added = append(added, m)
		}
	}
	isNew := before.program != after.program
	isRenamed := isNew || before.footprint.Name != after.footprint.Name
	if len(added) == 0 && !isRenamed {
		return
	}
	s.addChange(func(h capture.Handler) {
		main := capture.Thread{PID: thread.PID, TID: thread.PID}
		if isNew {
			h.Exec(after.readAt, main)
		}
		if isRenamed {
			h.Rename(main, after.footprint.Name)
		}
		for _, m := range added {
			h.Map(after.readAt, thread, m)
		}
	})
}
