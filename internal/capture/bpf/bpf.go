// Package bpf samples threads with an eBPF program that copies only their live stacks.
package bpf

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel -tags linux -type sample -type chunk -type record_kind program sample.c -- -mcpu=v3 -Wall -Werror

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
)

// The limits on how much of one stack is copied.
const (
	DefaultStackLimit = 1 << 20
	MaxStackLimit     = 16 << 20
)

// ErrNotPermitted reports that we lack the privilege to load the program.
var ErrNotPermitted = errors.New("eBPF needs root, or CAP_BPF and CAP_PERFMON")

// A Sampler is a loaded program and its ring. It implements perfevent.Sampler.
type Sampler struct {
	objects     *ebpf.Collection
	program     *ebpf.Program
	ring        *ring
	kernelLimit int
	sample      capture.Sample
}

// The program's entry points, from the one that needs the newest kernel.
var entryPoints = []string{"sample_with_vma", "sample_without_vma"}

// Load loads the program, which copies up to stackLimit bytes of each stack.
func Load(stackLimit int) (s *Sampler, err error) {
	if !perfevent.SeesKernel() {
		return nil, ErrNotPermitted
	}
	types := btf.NewCache()
	for _, entry := range entryPoints {
		if s, err = load(entry, stackLimit, types); err == nil {
			return s, nil
		}
		if _, verified := errors.AsType[*ebpf.VerifierError](err); !verified && errors.Is(err, unix.EPERM) {
			return nil, ErrNotPermitted
		}
	}
	return nil, fmt.Errorf("the kernel refused the eBPF program, which needs Linux 5.15 with BTF: %w", err)
}

func load(entry string, stackLimit int, types *btf.Cache) (*Sampler, error) {
	spec, err := loadProgram()
	if err != nil {
		return nil, err
	}
	size := ringSize(stackLimit)
	spec.Maps["ring"].MaxEntries = uint32(size)
	spec.Programs = map[string]*ebpf.ProgramSpec{entry: spec.Programs[entry]}
	err = errors.Join(
		spec.Variables["stack_limit"].Set(uint64(stackLimit)),
		spec.Variables["wake_at"].Set(uint64(size/8)),
		spec.Variables["pid_namespace"].Set(pidNamespace()))
	if err != nil {
		return nil, err
	}
	objects, err := ebpf.NewCollectionWithOptions(spec, ebpf.CollectionOptions{Cache: types})
	if err != nil {
		return nil, err
	}
	s := &Sampler{objects: objects, program: objects.Programs[entry], kernelLimit: min(perfevent.KernelDepthLimit(), maxKernelFrames)}
	if s.ring, err = mapRing(objects.Maps["ring"].FD(), size); err != nil {
		objects.Close()
		return nil, err
	}
	return s, nil
}

// ringSize allows for a reader that is held up for a second of ordinary stacks on each CPU, or for
// several of the deepest.
func ringSize(stackLimit int) int {
	size := 16 << 20
	for size < 8*stackLimit || size < min(runtime.NumCPU()*2<<20, 64<<20) {
		size *= 2
	}
	return size
}

// pidNamespace returns the inode of our pid namespace, or 0 for the initial one.
func pidNamespace() uint32 {
	const initial = 0xeffffffc
	var stat unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &stat); err != nil || stat.Ino == initial {
		return 0
	}
	return uint32(stat.Ino)
}

// Configure implements perfevent.Sampler.
func (*Sampler) Configure(*unix.PerfEventAttr) {}

// Attach implements perfevent.Sampler.
func (s *Sampler) Attach(fd, _ int) error {
	return os.NewSyscallError("attaching the eBPF program", unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, s.program.FD()))
}

// Descriptors implements perfevent.Sampler.
func (s *Sampler) Descriptors() []int { return []int{s.objects.Maps["ring"].FD()} }

// Lost implements perfevent.Sampler.
func (s *Sampler) Lost() uint64 {
	var lost uint64
	_ = s.objects.Variables["lost"].Get(&lost) // it reads mapped memory of the right size
	return lost
}

// SetGOffset says where the threads of a Go process keep their g. Without it they are found only
// if nothing else in the executable uses thread-local storage.
func (s *Sampler) SetGOffset(pid int, offset int64) {
	_ = s.objects.Maps["g_offsets"].Put(uint32(pid), offset) // if the map is full, the stacks are marked as cut
}

// ForgetGOffset undoes SetGOffset.
func (s *Sampler) ForgetGOffset(pid int) { _ = s.objects.Maps["g_offsets"].Delete(uint32(pid)) }

// Close implements perfevent.Sampler.
func (s *Sampler) Close() error {
	defer s.objects.Close()
	return s.ring.close()
}
