//go:build linux

package probe_test

import (
	"os/exec"
	"testing"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/probe"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestBlocksBeyondTheLimitAreCounted(t *testing.T) {
	testprog.NeedRoot(t)
	const limit = 16
	prog := testprog.Compile(t, "musl-gcc", "-O1", "-static", "-fno-builtin", testprog.Testdata("events", "leaks.c"))
	cmd := exec.Command(prog, "churn")
	testprog.Await(t, cmd)
	allocator, err := probe.FindAllocator(prog)
	if err != nil {
		t.Fatal(err)
	}
	sampler, err := bpf.Load(bpf.Options{StackLimit: 1 << 10, Every: 1, Heap: &bpf.HeapOptions{MaxBlocks: limit, SingleProbes: !bpf.HasProbeLinks()}})
	if err != nil {
		t.Fatal(err)
	}
	defer sampler.Close()
	probes, err := sampler.ProbeHeap(cmd.Process.Pid, prog, allocator.Sites)
	if err != nil {
		t.Fatal(err)
	}
	defer probes.Remove()
	testprog.WaitFor(t, "a block to find no room", func() bool { return sampler.HeapFaults().Untracked > 0 })
	sampler.StopHeap()
	live := 0
	if err := sampler.LiveBlocks(func(uint64) { live++ }); err != nil || live > limit+1 { // two threads can take the last place at once
		t.Errorf("%d blocks are live: %v", live, err)
	}
}

func TestNewWithUnknownReturnsIsNotProbed(t *testing.T) {
	const source = `#include <cstddef>
		void *(*volatile hook)(std::size_t);
		extern "C" void *malloc(std::size_t size) { return hook(size); }
		void *operator new(std::size_t size) { return hook(size); }`
	library := testprog.Compile(t, "g++", "-O2", "-shared", "-fPIC", testprog.WriteFile(t, "new.cc", source))
	if a, err := probe.FindAllocator(library); err != nil || !a.HidesNew || len(a.Sites) != 1 {
		t.Errorf("want only malloc, got %+v, %v", a, err)
	}
}
