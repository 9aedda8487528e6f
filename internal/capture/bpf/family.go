//go:build linux

package bpf

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

const (
	maxFamily  = 1 << 15
	maxLeaving = 1 << 12
)

// followers are the programs that keep the family up to date, with their tracepoints.
var followers = map[string]string{"follow_fork": "sched_process_fork", "follow_exec": "sched_process_exec", "follow_exit": "sched_process_exit"}

// configureFamily returns the programs that following a family takes.
func configureFamily(spec *ebpf.CollectionSpec) (programs []string) {
	spec.Maps["family"].MaxEntries, spec.Maps["leaving"].MaxEntries = maxFamily, maxLeaving
	return slices.Collect(maps.Keys(followers))
}

func (s *Sampler) attachFollowers() error {
	for name, tracepoint := range followers {
		if err := s.attachRaw(name, tracepoint); err != nil {
			return err
		}
	}
	s.hasFamily = true
	return s.objects.Variables["needs_thread_events"].Set(true)
}

func (s *Sampler) attachRaw(program, tracepoint string) error {
	attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: tracepoint, Program: s.objects.Programs[program]})
	if err == nil {
		s.followers = append(s.followers, attached)
	}
	return err
}

// HasFamily reports whether the sampler itself passes over all processes but those that it was given,
// and their descendants.
func (s *Sampler) HasFamily() bool { return s.hasFamily }

// AddToFamily adds a running process.
func (s *Sampler) AddToFamily(pid int) error {
	err := s.objects.Maps["family"].Put(uint32(pid), programMembershipMEMBER)
	if errors.Is(err, unix.E2BIG) {
		return fmt.Errorf("at most %d processes are followed at once; use --cgroup", maxFamily)
	}
	return err
}

// AddChildren adds each process that the calling thread starts, from its exec on.
func (s *Sampler) AddChildren() error {
	return s.objects.Variables["launcher"].Set(uint32(unix.Gettid()))
}

// KeepPrivileged keeps a process in the family when it runs a set-user-ID program. That is right only
// if its mappings are learnt from events on whole CPUs.
func (s *Sampler) KeepPrivileged() error {
	return s.objects.Variables["needs_thread_events"].Set(false)
}

// Abandoned returns how many processes have left the family by running a set-user-ID program.
func (s *Sampler) Abandoned() uint64 { return s.counter("abandoned") }
