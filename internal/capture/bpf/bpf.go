//go:build linux

// Package bpf samples threads with an eBPF program that copies only their live stacks, and what
// a plan asks for.
package bpf

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target amd64,arm64 -tags linux -type sample -type subject -type chunk -type record_kind -type role -type op -type plan_limit program sample.c -- -mcpu=v3 -Wall -Werror
//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target amd64,arm64 -tags linux -no-global-types basic sample.c -- -mcpu=v3 -Wall -Werror -DBASIC

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// The limits on how much of one stack is copied.
const (
	DefaultStackLimit = 1 << 20
	MaxStackLimit     = 16 << 20
)

// ErrNotPermitted reports that we lack the privilege to load the program.
var ErrNotPermitted = failure.New(failure.ErrPermission, "eBPF needs root, or CAP_BPF and CAP_PERFMON")

// Options says what to load.
type Options struct {
	StackLimit int          // the most bytes to copy of each stack
	Flood      bool         // samples may come as fast as the target can cause them
	Probe      *Probe       // nil if samples come from counters
	Heap       *HeapOptions // nil unless they come from an allocator
	// Every, if above 1, is how many events of a software counter make one sample. They are counted
	// across threads, so that a short one has its chance.
	Every uint64
	// Family makes counters sample only the processes that are added to it, and their descendants.
	Family bool
	// LastStacks adds a sample that is [capture.Sample.Last] for each thread of a member that ends.
	LastStacks bool
	// Waits says what each thread that leaves a CPU is waiting for, and Wakers adds a sample for each wake.
	Waits, Wakers bool
	Cgroup        *os.File // the target, if it is one
	// Plan is for each process that has none of its own.
	Plan plan.Plan
	// LongPlan is half of the time between a timer's samples, or 0 if there is no timer. After a plan that takes
	// longer, samples are passed over until the target has run for as long again.
	LongPlan time.Duration
	Warn     func(error) // needed only with [Sampler.SetPlan]

	maxDeparted uint32 // lets a test lower the limit
}

// A Sampler is a loaded program and its ring. It implements perfevent.Sampler.
type Sampler struct {
	objects     *ebpf.Collection
	program     *ebpf.Program
	ring        *ring
	keeper      capture.Keeper // may be nil
	kernelLimit int
	sample      capture.Sample
	wake        capture.Wake
	heapEvent   capture.HeapEvent
	heap        *HeapOptions
	probes      probes
	plans       planTable
	planned     []unwind.Region // of the sample being decoded
	fetched     byte            // keeps the compiler from dropping the reads of fetch
	followers   []io.Closer     // what is attached to the kernel's tracepoints
	hasFamily   bool
	wakesAtOnce bool
	thins       bool // the program takes one in several of a counter's events
}

// The variants of each entry point, from the one that needs the newest kernel.
var variants = []string{"_with_vma", "_without_vma"}

// ErrNoDescriptors reports a limit that is too low for the program's maps.
var ErrNoDescriptors = errors.New("there are too few descriptors for the eBPF program; raise 'ulimit -Hn'")

// Load loads the program.
func Load(options Options) (s *Sampler, err error) {
	if !perfevent.SeesKernel() {
		return nil, ErrNotPermitted
	}
	types := btf.NewCache()
	for _, variant := range variants {
		s, err = load(variant, options, types)
		if err == nil {
			return s, nil
		}
		if _, verified := errors.AsType[*ebpf.VerifierError](err); !verified && errors.Is(err, unix.EPERM) {
			return nil, ErrNotPermitted
		}
		if errors.Is(err, unix.EMFILE) {
			return nil, ErrNoDescriptors
		}
	}
	return nil, fmt.Errorf("the kernel refused the eBPF program, which needs Linux 5.15 with BTF: %w", err)
}

func load(variant string, options Options, types *btf.Cache) (*Sampler, error) {
	parse := loadBasic
	if options.Waits || options.Heap != nil {
		parse = loadProgram
	}
	spec, err := parse()
	if err != nil {
		return nil, err
	}
	size := ringSize(options)
	spec.Maps["ring"].MaxEntries = uint32(size)
	err = errors.Join(
		spec.Variables["stack_limit"].Set(uint64(options.StackLimit)),
		spec.Variables["plan_time"].Set(uint64(MaxPlanTime)),
		spec.Variables["long_plan"].Set(uint64(options.LongPlan)),
		spec.Variables["wake_at"].Set(wakeAt(size)),
		spec.Variables["reader_pid"].Set(uint32(os.Getpid())),
		spec.Variables["pid_namespace"].Set(pidNamespace()))
	if err != nil {
		return nil, err
	}
	configurePlans(spec, options.Plan)
	entry := "counter"
	if options.Waits {
		entry = "waiting"
	}
	scope := programScopeSCOPE_MACHINE
	every := max(options.Every, 1)
	switch {
	case options.Probe != nil:
		scope = options.Probe.scope()
		every = options.Probe.Every
		entry, err = options.Probe.configure(spec)
		if err != nil {
			return nil, err
		}
	case options.Heap != nil:
		entry = options.Heap.configure(spec, variant)
	case options.Family:
		scope = programScopeSCOPE_FAMILY
	case options.Wakers && options.Cgroup != nil:
		scope = programScopeSCOPE_CGROUP
	}
	if err := errors.Join(spec.Variables["watched"].Set(scope), spec.Variables["every"].Set(every),
		spec.Variables["copies_last_stacks"].Set(options.LastStacks)); err != nil {
		return nil, err
	}
	var helpers []string
	if scope == programScopeSCOPE_FAMILY {
		helpers = configureFamily(spec)
	}
	var wakers string
	if options.Wakers {
		wakers = configureWakers(spec, options, variant)
		helpers = append(helpers, wakers)
	}
	entry += variant
	maps.DeleteFunc(spec.Programs, func(name string, _ *ebpf.ProgramSpec) bool { return name != entry && !slices.Contains(helpers, name) })
	objects, err := ebpf.NewCollectionWithOptions(spec, ebpf.CollectionOptions{Cache: types})
	if err != nil {
		return nil, err
	}
	s := &Sampler{
		objects: objects, program: objects.Programs[entry], kernelLimit: min(perfevent.KernelDepthLimit(), maxKernelFrames),
		probes: probes{Probe: options.Probe}, heap: options.Heap, thins: every > 1, plans: newPlanTable(objects, options.Warn),
	}
	s.ring, err = mapRing(objects.Maps["ring"].FD(), size)
	if err != nil {
		objects.Close()
		return nil, err
	}
	if scope == programScopeSCOPE_FAMILY {
		err = s.attachFollowers()
	}
	if options.Wakers && err == nil {
		err = s.attachWakers(wakers)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func setCgroup(spec *ebpf.CollectionSpec, cgroup *os.File) {
	spec.Maps["cgroup"].Contents = []ebpf.MapKV{{Key: uint32(0), Value: uint32(cgroup.Fd())}}
}

// ringSize allows for a reader that is held up for a second of ordinary stacks on each CPU, or for
// several of the deepest.
func ringSize(options Options) int {
	size := 16 << 20
	if options.Flood {
		size = 128 << 20
	}
	for size < 8*options.StackLimit || size < min(runtime.NumCPU()*2<<20, 64<<20) {
		size *= 2
	}
	return size
}

// wakeAt returns how many unread bytes wake the reader of a ring.
func wakeAt(size int) uint64 { return uint64(min(size/8, 4<<20)) }

// pidNamespace returns the inode of our pid namespace, or 0 for the initial one.
func pidNamespace() uint32 {
	const initial = 0xeffffffc
	var stat unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &stat); err != nil || stat.Ino == initial {
		return 0
	}
	return uint32(stat.Ino)
}

// InPIDNamespace reports whether the machine may have processes that we cannot see.
func InPIDNamespace() bool { return pidNamespace() != 0 }

// Configure implements perfevent.Sampler.
func (s *Sampler) Configure(attr *unix.PerfEventAttr) {
	if s.thins {
		attr.Sample = 1
		attr.Sample_type |= unix.PERF_SAMPLE_PERIOD
	}
}

// Attach implements perfevent.Sampler.
func (s *Sampler) Attach(fd, _ int) error {
	return os.NewSyscallError("attaching the eBPF program", unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, s.program.FD()))
}

// Descriptors implements perfevent.Sampler.
func (s *Sampler) Descriptors() []int { return []int{s.objects.Maps["ring"].FD()} }

// IsDue implements perfevent.Sampler.
func (s *Sampler) IsDue() bool {
	first := s.ring.consumed.Load()
	unread := s.ring.produced.Load() - first
	if s.wakesAtOnce && unread > 0 {
		_, _, isBusy := s.ring.record(first) // then it wakes us when it is whole
		return !isBusy
	}
	return unread >= s.ring.batchSize()
}

// WakeAtOnce says whether every sample is due, and not only a ring that is filling.
func (s *Sampler) WakeAtOnce(wanted bool) {
	if wanted != s.wakesAtOnce {
		_ = s.objects.Variables["wakes_at_once"].Set(wanted) // it writes mapped memory of the right size
		s.wakesAtOnce = wanted
	}
}

// Lost implements perfevent.Sampler.
func (s *Sampler) Lost() uint64 {
	return s.counter("lost") + s.counter("rested_samples") + s.skippedHits()
}

func (s *Sampler) counter(name string) (count uint64) {
	_ = s.objects.Variables[name].Get(&count) // it reads mapped memory of the right size
	return count
}

// Close implements perfevent.Sampler.
func (s *Sampler) Close() error {
	s.keeper = nil // its caches are large
	s.StopProbes()
	for _, attached := range s.followers {
		_ = attached.Close() // it held nothing
	}
	defer s.objects.Close()
	return s.ring.close()
}
