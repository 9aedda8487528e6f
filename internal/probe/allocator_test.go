//go:build linux

package probe_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/probe"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// probeChurn probes a program that is already allocating and freeing.
func probeChurn(t *testing.T, compiler string, options bpf.HeapOptions) *bpf.Sampler {
	testprog.NeedRoot(t)
	prog := testprog.Compile(t, compiler, "-O1", "-static", "-fno-builtin", testprog.Testdata("events", "leaks.c"))
	cmd := exec.Command(prog, "churn")
	testprog.Await(t, cmd)
	allocator, err := probe.FindAllocator(prog)
	if err != nil {
		t.Fatal(err)
	}
	sampler, err := bpf.Load(bpf.Options{StackLimit: 1 << 10, Every: 1, Heap: &options})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sampler.Close() })
	probes, err := sampler.ProbeHeap(cmd.Process.Pid, prog, allocator.Sites)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(probes.Remove)
	return sampler
}

// Single probes are slow to set, so the program runs for long with only some of them. glibc's realloc frees without calling free.
func TestNoFreeIsMissedWhileProbesAreSet(t *testing.T) {
	if faults := probeChurn(t, "gcc", bpf.HeapOptions{MaxBlocks: 1 << 16, SingleProbes: true}).HeapFaults(); faults.UnseenFrees > 0 {
		t.Errorf("got %+v", faults)
	}
}

func TestBlocksBeyondTheLimitAreCounted(t *testing.T) {
	const limit = 16
	sampler := probeChurn(t, "musl-gcc", bpf.HeapOptions{MaxBlocks: limit, SingleProbes: !bpf.HasProbeLinks()})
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

func libraryWithNew(t testing.TB, instructions int) string {
	source := fmt.Sprintf(`#include <cstddef>
		char arena[64];
		extern "C" void *malloc(std::size_t) { return arena; }
		void *operator new(std::size_t size) { asm volatile(".rept %d; nop; .endr"); return size > 64 ? malloc(size) : arena; }`, instructions)
	return testprog.Compile(t, "g++", "-O2", "-shared", "-fPIC", "-Wl,-z,noseparate-code", testprog.WriteFile(t, "new.cc", source))
}

func TestNewThatIsTooLongToFollowIsNotProbed(t *testing.T) {
	for instructions, isHidden := range map[int]bool{16_000: false, 17_000: true} {
		if a, err := probe.FindAllocator(libraryWithNew(t, instructions)); err != nil || a.HidesNew != isHidden {
			t.Errorf("%d instructions give %+v, %v", instructions, a, err)
		}
	}
}

func FuzzAllocator(f *testing.F) {
	f.Add([]byte(testprog.ReadFile(f, libraryWithNew(f, 2))))
	path := filepath.Join(f.TempDir(), "library")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		_, _ = probe.FindAllocator(path) // only a panic or a hang is wrong
	})
}
