//go:build linux

// Package halting samples CPU time by halting each running thread for a moment, with ptrace. It needs no
// privilege and no perf events, and can run plans.
//
// One goroutine ticks. At each tick it asks /proc which threads have run, and hands each that is still running
// to a worker, which halts it, copies it and lets it go. Between its halts a thread is not traced.
//
// Ticks follow the clock and may be late, so they do not weigh the samples. A halt gives one sample for each
// period of CPU time that the kernel has charged the thread, and that no earlier sample stands for. A system
// call in which the thread was waiting for a CPU may get fewer.
package halting

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/capture/ptrace"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// Options says how to sample.
type Options struct {
	Period     time.Duration // of CPU time
	StackLimit int           // the most bytes to copy of each stack
	Plan       plan.Plan     // for each process that has none of its own
	// Alone says that no other source watches the processes. The sampler then also follows their children,
	// and tells of their mappings, execs and threads.
	Alone bool
}

// A Sampler samples the processes that it is told to follow. One goroutine uses it, but for Interrupt.
type Sampler struct {
	queue
	options Options
	births  *births // may be nil

	jobs     chan *thread // taken at once by a worker that is idle
	stopping chan struct{}
	stopOnce sync.Once
	running  sync.WaitGroup // the ticker and the workers
	watching sync.WaitGroup

	mu        sync.Mutex
	processes map[int]*process
	arrivals  []*process // that the ticker has yet to take
	plans     map[int]taggedPlan
	refusals  int
	refusal   error // the first
}

type taggedPlan struct {
	steps plan.Plan
	tag   uint32
}

// CheckAccess says why not even our own children can be sampled.
func CheckAccess() error {
	if err := procfs.CheckNamespace(); err != nil {
		return err
	}
	if err := ptrace.CheckChildren(); err != nil {
		return err
	}
	self := os.Getpid()
	folder, err := procfs.OpenFolder(self)
	if err != nil {
		return fmt.Errorf("ptrace needs /proc: %w", err)
	}
	defer folder.Close()
	schedule, _ := folder.Schedule(self) // it is empty with an error
	if _, err := folder.Children(self); err != nil || schedule.Turns == 0 {
		return errors.New("/proc does not show threads' CPU time and children; use a kernel built with CONFIG_SCHED_INFO and CONFIG_PROC_CHILDREN")
	}
	return nil
}

// New returns a sampler that follows nothing yet. The caller must Close it.
func New(options Options) *Sampler {
	s := &Sampler{
		queue: queue{due: make(chan struct{}, 1)}, options: options, jobs: make(chan *thread), stopping: make(chan struct{}),
		processes: map[int]*process{}, plans: map[int]taggedPlan{},
	}
	if options.Alone {
		s.births = openBirths()
	}
	return s
}

// FollowNew follows a process that has just started: its samples stand for all its CPU time.
func (s *Sampler) FollowNew(pid int) {
	if s.follows(pid) || pid == os.Getpid() { // the target may be our own parent
		return
	}
	p, err := openProcess(pid)
	if err != nil {
		s.noteRefusal(pid, err)
		return
	}
	s.add(p)
}

// FollowRunning follows a process from now on, unless it does already.
func (s *Sampler) FollowRunning(pid int) error {
	if s.follows(pid) {
		return nil
	}
	p, err := openProcess(pid)
	if err != nil {
		return err
	}
	if err := s.meet(p); err != nil {
		p.close()
		return err
	}
	s.add(p)
	return nil
}

// meet reads a process that has been running.
func (s *Sampler) meet(p *process) error {
	if s.options.Alone {
		tid, err := procfs.LiveThread(p.pid)
		if err != nil {
			return err
		}
		if err := ptrace.CheckProcess(tid); err != nil {
			return err
		}
		if _, err := s.refresh(p, tid); err != nil {
			return err
		}
	}
	if s.births != nil {
		s.births.follow(p.pid)
	}
	p.ranBefore = true
	return nil
}

func (s *Sampler) follows(pid int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.processes[pid] != nil
}

func (s *Sampler) add(p *process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.processes[p.pid] != nil { // it was found in two ways at once
		p.close()
		return
	}
	p.since = clock.Now()
	s.processes[p.pid] = p
	s.arrivals = append(s.arrivals, p)
}

// Leave stops following a process.
func (s *Sampler) Leave(pid int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.processes[pid]; p != nil {
		p.left.Store(true)
		delete(s.processes, pid)
	}
}

// Covers reports whether the samples stand for what a process did at a recent time.
func (s *Sampler) Covers(pid int, at uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.processes[pid]
	return p != nil && p.since <= at && p.refusedAt.Load() == never
}

// SetPlan implements tracker.PlanRunner.
func (s *Sampler) SetPlan(pid int, steps plan.Plan, tag uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(steps) == 0 {
		delete(s.plans, pid)
	} else {
		s.plans[pid] = taggedPlan{steps, tag}
	}
}

func (s *Sampler) planOf(pid int) taggedPlan {
	s.mu.Lock()
	defer s.mu.Unlock()
	if own, ok := s.plans[pid]; ok {
		return own
	}
	return taggedPlan{steps: s.options.Plan}
}

func (s *Sampler) noteRefusal(pid int, err error) {
	if procfs.IsGone(err) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals++
	if s.refusal == nil {
		s.refusal = fmt.Errorf("process %d: %w", pid, err)
	}
}

// Refusals returns how many processes could not be halted for a while, and why the first could not.
func (s *Sampler) Refusals() (count int, first error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusals, s.refusal
}

// Start begins the sampling.
func (s *Sampler) Start() {
	s.running.Go((&ticker{Sampler: s}).run)
	if s.births != nil {
		s.watching.Go(s.watchBirths)
	}
}

// Stop ends the sampling. One more Read gives what is left.
func (s *Sampler) Stop() {
	s.stopOnce.Do(func() {
		close(s.stopping)
		if s.births != nil {
			s.births.session.Interrupt()
			s.watching.Wait()
		}
		ended := make(chan struct{})
		go func() {
			s.running.Wait()
			close(ended)
		}()
		// A worker whose thread is stuck in the kernel lets it go when it stops, or the kernel does when we exit.
		const patience = 250 * time.Millisecond
		select {
		case <-ended:
		case <-time.After(patience):
		}
	})
}

// Close stops the sampler, which then frees what it holds.
func (s *Sampler) Close() error {
	s.Stop()
	for _, p := range s.takeArrivals() {
		p.close()
	}
	if s.births != nil {
		return s.births.session.Close()
	}
	return nil
}

func (s *Sampler) takeArrivals() []*process {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.arrivals
	s.arrivals = nil
	return taken
}
