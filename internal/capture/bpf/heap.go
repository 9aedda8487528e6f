//go:build linux

package bpf

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
)

// A Role is what an instruction of an allocator does.
type Role = programRole

// The roles. All but the last are the start of a function that takes the arguments of its namesake.
const (
	RoleMalloc        = programRoleROLE_MALLOC
	RoleCalloc        = programRoleROLE_CALLOC
	RoleMemalign      = programRoleROLE_MEMALIGN
	RolePosixMemalign = programRoleROLE_POSIX_MEMALIGN
	RoleRealloc       = programRoleROLE_REALLOC
	RoleMmap          = programRoleROLE_MMAP
	RoleMremap        = programRoleROLE_MREMAP
	RoleFree          = programRoleROLE_FREE
	RoleMunmap        = programRoleROLE_MUNMAP
	RoleThrow         = programRoleROLE_THROW
	RoleReturn        = programRoleROLE_RETURN
)

// A HeapSite is an instruction of an allocator.
type HeapSite struct {
	Offset uint64 // in the file
	Role   Role
	// CatchesReturn has the kernel replace the function's return address. No exception can pass that.
	CatchesReturn bool
}

// HeapOptions say how to sample an allocator. [Options.Every] is then a number of bytes.
type HeapOptions struct {
	MaxBlocks uint32 // that are sampled and live at once
	// SingleProbes does without the links that set many probes at once, as older kernels must.
	SingleProbes bool

	maxThreads uint32 // lets a test lower the limit
}

const maxAllocatingThreads = 1 << 16

// HasProbeLinks reports whether the kernel can set many probes at once, which takes a hundredth of the time.
func HasProbeLinks() bool {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name) // without a version, the answer is no
	_, _ = fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	// Before 6.10 such a link for a process saw only its main thread.
	return slices.Compare([]int{major, minor}, []int{6, 10}) >= 0 && features.HaveBPFLinkUprobeMulti() == nil
}

func (o *HeapOptions) configure(spec *ebpf.CollectionSpec, variant string) (entry string) {
	spec.Maps["blocks"].MaxEntries = o.MaxBlocks
	spec.Maps["calls"].MaxEntries = cmp.Or(o.maxThreads, maxAllocatingThreads)
	if !o.SingleProbes {
		spec.Programs["allocator"+variant].AttachType = ebpf.AttachTraceUprobeMulti
	}
	return "allocator"
}

// HeapProbes are those in one file of one process.
type HeapProbes []io.Closer

// Remove waits for every CPU, which takes tens of milliseconds.
func (all HeapProbes) Remove() {
	var removing sync.WaitGroup
	for _, probe := range all {
		removing.Go(func() { _ = probe.Close() }) // nothing can be done about one that stays
	}
	removing.Wait()
}

// ProbeHeap probes an allocator in one process, which may be running.
func (s *Sampler) ProbeHeap(pid int, path string, sites []HeapSite) (HeapProbes, error) {
	file, err := link.OpenExecutable(path)
	if err != nil {
		return nil, err
	}
	var returns, ends, starts link.UprobeMultiOptions
	add := func(to *link.UprobeMultiOptions, offset uint64, role Role) {
		to.Addresses = append(to.Addresses, offset)
		to.Cookies = append(to.Cookies, uint64(pid)<<32|uint64(role))
		to.PID = uint32(pid)
	}
	for _, site := range moversFirst(sites) {
		if site.CatchesReturn {
			add(&returns, site.Offset, RoleReturn)
		}
		if site.Role >= RoleFree {
			add(&ends, site.Offset, site.Role)
		} else {
			add(&starts, site.Offset, site.Role)
		}
	}
	// No call may be seen to begin before its return and its free can be seen too.
	var all HeapProbes
	for _, group := range []*link.UprobeMultiOptions{&returns, &ends, &starts} {
		probes, err := s.probeGroup(file, group, group == &returns)
		all = append(all, probes...)
		if err != nil {
			all.Remove()
			return nil, err
		}
	}
	return all, nil
}

// moversFirst puts first the functions that both free and allocate, since a group's probes are set one by one.
func moversFirst(sites []HeapSite) []HeapSite {
	var movers, others []HeapSite
	for _, site := range sites {
		if site.Role == RoleRealloc || site.Role == RoleMremap {
			movers = append(movers, site)
		} else {
			others = append(others, site)
		}
	}
	return append(movers, others...)
}

func (s *Sampler) probeGroup(file *link.Executable, group *link.UprobeMultiOptions, atReturn bool) (probes HeapProbes, err error) {
	probeOne, probeAll := file.Uprobe, file.UprobeMulti
	if atReturn {
		probeOne, probeAll = file.Uretprobe, file.UretprobeMulti
	}
	if len(group.Addresses) > 0 && !s.heap.SingleProbes {
		probe, err := probeAll(nil, s.program, group)
		if err != nil {
			return nil, err
		}
		return HeapProbes{probe}, nil
	}
	for i, offset := range group.Addresses {
		probe, err := probeOne("site", s.program, &link.UprobeOptions{Address: offset, PID: int(group.PID), Cookie: group.Cookies[i]})
		if err != nil {
			return probes, err
		}
		probes = append(probes, probe)
	}
	return probes, nil
}

// StopHeap makes every probe of an allocator do nothing, all at one instant.
func (s *Sampler) StopHeap() {
	_ = s.objects.Variables["heap_stopped"].Set(true) // it is in memory that we have mapped
}

// LiveBlocks calls visit with the ID of each sampled block that has not been freed. It follows StopHeap.
func (s *Sampler) LiveBlocks(visit func(id uint64)) error {
	const batch = 1 << 12
	keys, ids := make([]programBlock, batch), make([]uint64, batch)
	var cursor ebpf.MapBatchCursor
	for {
		n, err := s.objects.Maps["blocks"].BatchLookup(&cursor, keys, ids, nil)
		for _, id := range ids[:n] {
			visit(id)
		}
		if errors.Is(err, ebpf.ErrKeyNotExist) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// HeapFaults count what the program could not follow.
type HeapFaults struct {
	Untracked   uint64 // sampled blocks beyond [HeapOptions.MaxBlocks]
	UnseenFrees uint64 // sampled blocks whose address was handed out again
	LostNotes   uint64 // changes to mappings that found no room in the ring
}

// HeapFaults returns the counts so far.
func (s *Sampler) HeapFaults() HeapFaults {
	return HeapFaults{Untracked: s.counter("untracked"), UnseenFrees: s.counter("unseen_frees"), LostNotes: s.counter("lost_map_notes")}
}

func heapEventIn(subject *programSubject) capture.HeapEvent {
	return capture.HeapEvent{Change: capture.HeapChange(subject.Kind), PID: int(subject.Pid), ID: subject.Id, Address: subject.Address}
}
