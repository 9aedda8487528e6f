//go:build linux

package bpf

import (
	"bufio"
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/testprog"
)

const tableSize, crowdSize = 256, 4 * tableSize

func compileCrowd(t *testing.T) string {
	t.Helper()
	return testprog.Compile(t, "gcc", "-O2", "-pthread", "-fPIE", "-pie", fmt.Sprint("-DTHREADS=", crowdSize), testprog.Testdata("limits", "crowd.c"))
}

// startCrowd returns a function that has the program take its next step.
func startCrowd(t *testing.T, cmd *exec.Cmd) (step func()) {
	t.Helper()
	in, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	testprog.Start(t, cmd)
	lines := bufio.NewScanner(out)
	await := func() {
		if !lines.Scan() {
			t.Fatal("the program has ended")
		}
	}
	await()
	return func() {
		fmt.Fprintln(in)
		await()
	}
}

// wantNewestKept takes the whole crowd, oldest first. The kernel keeps that order only roughly.
func wantNewestKept[ID comparable](t *testing.T, crowd []ID, kept map[ID]bool) {
	t.Helper()
	count := func(part []ID) int {
		return len(slices.DeleteFunc(slices.Clone(part), func(id ID) bool { return !kept[id] }))
	}
	if len(crowd) != crowdSize {
		t.Fatalf("%d of %d threads were sampled", len(crowd), crowdSize)
	}
	all, oldest, newest := count(crowd), count(crowd[:tableSize]), count(crowd[crowdSize-tableSize:])
	if all > tableSize || oldest >= newest {
		t.Errorf("%d threads are kept: %d of the oldest %d, and %d of the newest", all, oldest, tableSize, newest)
	}
}

func TestLongestWaitsBeyondTheLimitGetNoWaker(t *testing.T) {
	cgroup := testprog.NewCgroup(t, "")
	cmd := cgroup.Command(compileCrowd(t))
	step := startCrowd(t, cmd)
	sampler, err := Load(Options{StackLimit: 1 << 10, Flood: true, Waits: true, Wakers: true, Cgroup: cgroup.File, maxDeparted: tableSize})
	if err != nil {
		t.Fatal(err)
	}
	session, err := perfevent.Open(sampler, perfevent.Switches(1))
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if err := session.FollowMachine(cgroup.File); err != nil {
		t.Fatal(err)
	}
	step()
	var waiting []int
	testprog.WaitFor(t, "every thread to wait", func() bool {
		sampler.Mark()
		sampler.Drain(func(s *capture.Sample) {
			if tid := s.TID; s.Awaited.Kind == capture.AwaitedFutex && tid != cmd.Process.Pid && !slices.Contains(waiting, tid) {
				waiting = append(waiting, tid)
			}
		})
		return len(waiting) == crowdSize
	})
	step()
	hasWaker := map[int]bool{}
	sampler.Mark()
	sampler.Drain(func(s *capture.Sample) {
		if s.Wake != nil {
			hasWaker[s.Wake.Woken.TID] = true
		}
	})
	wantNewestKept(t, waiting, hasWaker)
}

func TestIdlestThreadsBeyondTheLimitMissTheirAllocation(t *testing.T) {
	testprog.NeedRoot(t)
	cmd := exec.Command(compileCrowd(t))
	step := startCrowd(t, cmd)
	file, err := elf.Parse(cmd.Path, []byte(testprog.ReadFile(t, cmd.Path)))
	if err != nil {
		t.Fatal(err)
	}
	allocate, _ := file.LookupSymbol("allocate") // in such a program, its address is its offset
	heap := &HeapOptions{MaxBlocks: crowdSize, SingleProbes: !HasProbeLinks(), maxThreads: tableSize}
	sampler, err := Load(Options{StackLimit: 1 << 10, Flood: true, Every: 1, Heap: heap})
	if err != nil {
		t.Fatal(err)
	}
	defer sampler.Close()
	probes, err := sampler.ProbeHeap(cmd.Process.Pid, cmd.Path, []HeapSite{{Offset: allocate.Value, Role: RoleMalloc, CatchesReturn: true}})
	if err != nil {
		t.Fatal(err)
	}
	defer probes.Remove()
	step()
	var begun []uint64
	sampler.Mark()
	sampler.Drain(func(s *capture.Sample) { begun = append(begun, s.Heap.ID) })
	step()
	sampler.StopHeap()
	isLive := map[uint64]bool{}
	if err := sampler.LiveBlocks(func(id uint64) { isLive[id] = true }); err != nil {
		t.Fatal(err)
	}
	wantNewestKept(t, begun, isLive)
}
