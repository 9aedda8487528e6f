package process

import (
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// NewLiveSpace returns an empty address space for a process on this machine.
func NewLiveSpace(modules *objfile.Modules, pid int) *Space {
	return NewSpace(modules, pid, &procfs.Memory{PID: pid})
}

// ReadLive replaces the mappings of a live space, from the given time on, with those it has now.
func (s *Space) ReadLive(at uint64) error {
	mappings, tid, err := procfs.Maps(s.runtimes.target.PID)
	if err == nil {
		s.ReplaceLive(mappings, tid, at)
	}
	return err
}

// ReplaceLive replaces the mappings of a live space, from the given time on, with those that one of its
// threads has just shown.
func (s *Space) ReplaceLive(mappings []capture.Mapping, tid int, at uint64) {
	pid := s.runtimes.target.PID
	s.Remove(0, ^uint64(0), at)
	open := s.modules.LiveOpener(capture.Thread{PID: pid, TID: tid}, time.Now())
	for _, mapping := range mappings {
		if mapping.Executable {
			s.AddMapping(mapping, at, open)
		}
	}
}
