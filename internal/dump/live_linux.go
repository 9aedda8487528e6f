package dump

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/capture/ptrace"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/dumped"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/stack"
)

// Process dumps a running process, given its ID or that of one of its threads.
func Process(id int, options Options) (*dumped.Process, error) {
	result, err := take(id, options)
	return result.Process, err
}

// An instant is a dump, with the registers that it was made from.
type instant struct {
	*dumped.Process
	stopped []capture.Stopped
}

func take(id int, options Options) (instant, error) {
	const attempts = 8
	result, err := dumpLive(id, options)
	changed := false
	for i := 1; i < attempts && mayPass(err); i++ {
		changed = changed || errors.Is(err, ptrace.ErrChanged)
		time.Sleep(time.Millisecond)
		result, err = dumpLive(id, options)
	}
	switch {
	case err == nil:
		return result, nil
	case changed && mayPass(err):
		err = ptrace.ErrChanged
	case procfs.IsGone(err):
		err = failure.New(failure.ErrNoProcess, "there is no such process, or it has ended")
	case errors.Is(err, fs.ErrPermission):
		err = ptrace.NotPermitted()
	}
	return instant{}, fmt.Errorf("cannot dump process %d: %w", id, err)
}

func keepRunning() (done func()) { return ptrace.KeepRunning() }

var errNoMemory = errors.New("it has no memory of its own: it is a kernel thread, or is ending")

// mayPass knows that in the middle of an exec a process can seem to be gone, empty or another user's.
func mayPass(err error) bool {
	return errors.Is(err, ptrace.ErrChanged) || errors.Is(err, errNoMemory) || procfs.IsGone(err) || errors.Is(err, fs.ErrPermission)
}

const maxStackCopy = 256 << 20

// A liveProcess is a target that is being filled in.
type liveProcess struct {
	target
	machine  *machine.Machine
	modules  *objfile.Modules
	memory   *procfs.Memory
	tid      int // a thread through which /proc shows the process
	mappings []capture.Mapping
	pausedAt time.Time
	code     *process.Space
	loaded   []capture.Mapping // the executable mappings that code has
	files    []*elf.File       // those that they were found to hold
	copier   ptrace.StackCopier
	paths    map[int]string // of the descriptor that each thread waits on, by its ID

	haltsSleepers, skipsWaits bool
}

func dumpLive(id int, options Options) (instant, error) {
	if err := procfs.CheckNamespace(); err != nil {
		return instant{}, err
	}
	pid, err := procfs.ProcessOf(id)
	if err != nil {
		return instant{}, err
	}
	if pid == os.Getpid() {
		return instant{}, errors.New("a process cannot halt itself; dump it from another")
	}
	p := &liveProcess{memory: &procfs.Memory{PID: pid}, skipsWaits: options.SkipWaits}
	defer p.memory.Close()
	p.PID, p.early, p.paths = pid, map[int]stack.Trace{}, map[int]string{}
	if err := p.identify(); err != nil {
		return instant{}, err
	}
	// Writing a warning can block, so none is passed on while the process may be halted.
	var warnings []error
	if warn := options.Modules.Warn; warn != nil {
		options.Modules.Warn = func(err error) { warnings = append(warnings, err) }
		defer func() {
			for _, err := range warnings {
				warn(err)
			}
		}()
	}
	p.modules = objfile.NewModules(p.cpu, options.Modules)
	defer p.modules.Close()
	p.code = process.NewSpace(p.modules, pid, p.memory)
	p.code.SetStandsStill()
	defer p.code.Clear(0)
	p.space = p.code

	// Files are opened beforehand, since the process may be gone by the time that they are needed.
	p.loadCode(time.Now())
	p.findSchedulers(p.code)
	p.wakeReaders()
	p.haltsSleepers = p.mayHaveTasks()
	p.copier = ptrace.StackCopier{Memory: p.memory, Machine: p.machine, Mappings: p.mappings, Plan: p.code.Plan().Steps, Limit: maxStackCopy}
	if err := ptrace.Pause(pid, p.machine, p); err != nil {
		return instant{}, err
	}
	p.loadCode(p.pausedAt)
	p.waits.ownIDs = p.idsInNamespace()
	result := p.resolve(options.Filter)
	p.describeDescriptors(result.Threads)
	return instant{result, p.stopped}, nil
}

// identify finds the process's name, mappings and CPU.
func (p *liveProcess) identify() error {
	status, err := procfs.ReadStatus(p.PID)
	if err != nil {
		return err
	}
	p.Name = status.Name
	// With the memory opened first, an exec at any later time is noticed.
	if _, err := p.memory.ReadAt(make([]byte, 1), 0); errors.Is(err, fs.ErrPermission) {
		return err
	}
	p.mappings, p.tid, err = procfs.Maps(p.PID)
	if err != nil {
		return err
	}
	if len(p.mappings) == 0 {
		return errNoMemory
	}
	// The program's file may be unreadable or gone, but its header is mapped.
	header := make([]byte, 64)
	for _, mapping := range p.mappings {
		if mapping.Offset != 0 || mapping.File.Inode == 0 || !p.runs(mapping.File) {
			continue
		}
		if _, err := p.memory.ReadAt(header, int64(mapping.Start)); errors.Is(err, fs.ErrPermission) {
			return err
		}
		if file, err := elf.Parse(mapping.Path, header); err == nil {
			p.machine, err = machine.Find(file.Machine, file.WordSize)
			if err == nil {
				p.cpu = p.machine.CPU
			}
			return err
		}
	}
	return ptrace.ErrChanged
}

// runs reports whether a file is mapped as code.
func (p *liveProcess) runs(file capture.FileID) bool {
	return slices.ContainsFunc(p.mappings, func(m capture.Mapping) bool { return m.Executable && m.File == file })
}

// loadCode brings the code up to date with the mappings, which were read at the given time.
func (p *liveProcess) loadCode(at time.Time) {
	executable := slices.DeleteFunc(slices.Clone(p.mappings), func(m capture.Mapping) bool { return !m.Executable })
	// A library can be unloaded, overwritten in place and loaded again at the same address.
	if slices.Equal(executable, p.loaded) && !slices.ContainsFunc(p.files, (*elf.File).Changed) {
		return
	}
	var version uint64
	if p.loaded != nil {
		version = 1
		p.code.Remove(0, math.MaxUint64, version)
	}
	p.files = nil
	clear(p.early)
	openLive := p.modules.LiveOpener(capture.Thread{PID: p.PID, TID: p.tid}, at)
	open := func(mapping capture.Mapping) (*objfile.Module, error) {
		module, err := openLive(mapping)
		if err == nil {
			p.files = append(p.files, module.File)
		}
		return module, err
	}
	for _, mapping := range executable {
		p.code.AddMapping(mapping, version, open)
	}
	p.loaded = executable
}

// wakeReaders has a virtual machine's reader learn its layouts now, and not during the halt.
func (p *liveProcess) wakeReaders() {
	for _, mapping := range p.loaded {
		p.code.Lookup(mapping.Start, clock.Now())
	}
}

// ReadSleeper implements ptrace.Reader.
func (p *liveProcess) ReadSleeper(thread *capture.Stopped, allRegisters bool) bool {
	// Any thread that woke could run tasks while they are being listed.
	if p.haltsSleepers {
		return false
	}
	thread.Snapshot.Time = clock.Now()
	p.copier.CopyThread(thread)
	p.notePath(thread.TID, p.machine.CallOf(thread, p.memory), map[int]string{})
	trace := p.walkThread(thread)
	p.early[thread.TID] = trace
	if allRegisters {
		return trace.End != stack.EndMemoryMissing
	}
	return trace.End == stack.EndComplete && !slices.ContainsFunc(trace.Locations, func(l stack.Location) bool { return l.Via == stack.ViaGuess })
}

// ReadHalted implements ptrace.Reader. It does no more than it must.
func (p *liveProcess) ReadHalted(stopped []capture.Stopped, leftAsleep func(tid int) bool) (err error) {
	p.stopped, p.pausedAt = stopped, time.Now()
	p.mappings, p.tid, err = procfs.Maps(p.PID)
	if err != nil {
		return err
	}
	maps.DeleteFunc(p.early, func(tid int, _ stack.Trace) bool { return !leftAsleep(tid) })
	p.now = clock.Now()
	p.copier.Mappings = p.mappings
	for i := range stopped {
		stopped[i].Snapshot.Time = p.now
		if !leftAsleep(stopped[i].TID) {
			p.copier.CopyThread(&stopped[i])
		}
	}
	p.readTasks()
	for i := range p.tasks {
		p.tasks[i].regions = p.copier.CopyLeft(p.tasks[i].Stack)
	}
	// A virtual machine's frames point into its heap, which cannot all be copied and will not keep.
	if p.code.ReadsLate() {
		p.loadCode(p.pausedAt)
		p.walk()
		p.walkOwnTasks()
	}
	if !p.skipsWaits {
		p.readWaits(leftAsleep)
	}
	// The descriptor belongs to the program that was prepared for. It gives EOF once that has gone.
	if _, err := p.memory.ReadAt(make([]byte, 1), 0); errors.Is(err, io.EOF) {
		return ptrace.ErrChanged
	}
	return nil
}
