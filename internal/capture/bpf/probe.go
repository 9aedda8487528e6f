//go:build linux

package bpf

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// A Probe is a place in code that takes a sample whenever it runs. One of File, KernelFunction and
// Tracepoint is set.
type Probe struct {
	File           string
	KernelFunction string
	Tracepoint     uint64 // the kernel's ID for it
	Sites          []Site // the places in File; a probe in the kernel has one, for its weight

	Every uint64 // one hit in so many is sampled, and weighs for all of them
	// Machine makes the probe watch every process or, if Cgroup is set, those below that folder.
	// Otherwise it watches those given to [Sampler.Watch].
	Machine bool
	Cgroup  *os.File
}

// A Site is one instruction to probe.
type Site struct {
	Offset    uint64 // in the file
	Semaphore uint64 // the offset of a counter that tells the program it is watched, or 0
	Weight    Weight
}

// A Weight says how to find what a hit weighs. The context is the thread's registers, as ptrace has
// them, or a tracepoint's record.
type Weight struct {
	FromContext   bool // it starts from the word at ContextOffset, and otherwise from 0
	ContextOffset int
	Offset        int64 // is added
	Indirect      bool  // the sum is the address of the value
	Size          int   // in bytes
	Signed        bool
}

// CountsOne is the weight that counts hits.
var CountsOne = Weight{Offset: 1, Size: 8}

func (p *Probe) scope() programScope {
	switch {
	case p.Cgroup != nil:
		return programScopeSCOPE_CGROUP
	case p.Machine:
		return programScopeSCOPE_MACHINE
	case p.File != "":
		return programScopeSCOPE_OWNER
	default:
		return programScopeSCOPE_FAMILY
	}
}

// configure returns the entry point for the probe.
func (p *Probe) configure(spec *ebpf.CollectionSpec) (entry string, err error) {
	weights := spec.Maps["weights"]
	weights.MaxEntries = uint32(len(p.Sites))
	flag := map[bool]uint8{true: 1}
	for i, site := range p.Sites {
		w := site.Weight
		weights.Contents = append(weights.Contents, ebpf.MapKV{Key: uint32(i), Value: programWeight{
			Offset: w.Offset, ContextOffset: uint32(w.ContextOffset), Size: uint8(w.Size),
			FromContext: flag[w.FromContext], Indirect: flag[w.Indirect], IsSigned: flag[w.Signed],
		}})
	}
	if p.Cgroup != nil {
		setCgroup(spec, p.Cgroup)
	}
	entry = "probe"
	if p.Tracepoint != 0 {
		entry = "tracepoint"
	}
	return entry, spec.Variables["probes_kernel"].Set(p.File == "")
}

// probes holds what is attached.
type probes struct {
	*Probe
	attached map[int][]io.Closer // by process, or under 0 for all
	// Removing a probe waits for every CPU, which takes tens of milliseconds.
	removing sync.WaitGroup
}

// StartProbes attaches what does not belong to one process.
func (s *Sampler) StartProbes() error {
	p := &s.probes
	p.attached = map[int][]io.Closer{}
	if p.scope() == programScopeSCOPE_OWNER {
		return nil
	}
	return s.attach(0)
}

// FollowsForks reports whether a watched process's children are watched without a call to Watch.
func (s *Sampler) FollowsForks() bool { return s.probes.scope() != programScopeSCOPE_OWNER }

// Watch makes the probe sample a process.
func (s *Sampler) Watch(pid int) error {
	if s.FollowsForks() {
		return s.AddToFamily(pid)
	}
	s.Unwatch(pid)
	return s.attach(pid)
}

// Unwatch frees what Watch set up for a process that has ended.
func (s *Sampler) Unwatch(pid int) {
	for _, attached := range s.probes.attached[pid] {
		s.probes.removing.Go(func() { _ = attached.Close() })
	}
	delete(s.probes.attached, pid)
}

// StopProbes removes every probe.
func (s *Sampler) StopProbes() {
	for pid := range s.probes.attached {
		s.Unwatch(pid)
	}
	s.probes.attached = nil
	s.probes.removing.Wait()
}

// IsProbing holds from StartProbes until StopProbes.
func (s *Sampler) IsProbing() bool { return s.probes.attached != nil }

func (s *Sampler) attach(pid int) error {
	p := &s.probes
	for i := range p.Sites {
		attached, err := s.attachSite(pid, i)
		if err != nil {
			return err
		}
		p.attached[pid] = append(p.attached[pid], attached)
	}
	return nil
}

func (s *Sampler) attachSite(pid, index int) (io.Closer, error) {
	p := s.probes.Probe
	switch {
	case p.Tracepoint != 0:
		return s.attachTracepoint(p.Tracepoint)
	case p.KernelFunction != "":
		return link.Kprobe(p.KernelFunction, s.program, nil)
	}
	file, err := link.OpenExecutable(p.File)
	if err != nil {
		return nil, err
	}
	site := p.Sites[index]
	return file.Uprobe("site", s.program, &link.UprobeOptions{
		Address: site.Offset, RefCtrOffset: site.Semaphore, PID: pid, Cookie: uint64(pid)<<32 | uint64(index),
	})
}

// attachTracepoint does without the library, which wants tracefs mounted where all can see it.
func (s *Sampler) attachTracepoint(id uint64) (io.Closer, error) {
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})), Config: id}
	// The program runs for every process, whichever one the event is on.
	fd, err := unix.PerfEventOpen(&attr, os.Getpid(), -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("the kernel refused the tracepoint: %w", err)
	}
	event := os.NewFile(uintptr(fd), "tracepoint")
	if err := s.Attach(fd, 0); err != nil {
		return nil, errors.Join(err, event.Close())
	}
	return event, nil
}

// skippedHits returns how often the kernel did not run the program because another was running.
func (s *Sampler) skippedHits() uint64 {
	if s.probes.Probe == nil {
		return 0
	}
	stats, err := s.program.Stats()
	if err != nil {
		return 0
	}
	return stats.RecursionMisses
}
