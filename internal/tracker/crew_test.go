package tracker

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/unwind"
)

var generated = capture.Mapping{Start: 0x800000, End: 0x801000, Executable: true}

// startJIT gives a process memory that a JIT may fill, and so a runtime that is read late.
func (s *scene) startJIT(at uint64, pid int, name string) {
	s.exec(at, pid, name)
	s.Map(at, mainOf(pid), generated)
}

// A ring reuses all of each sample but for the bytes of its regions, as a source does for a capture.Keeper.
type ring struct {
	sample  capture.Sample
	kernel  [1]uint64
	regions [1]unwind.Region
}

// next returns a sample of two linked frames, whose caller is at an offset in the code.
func (r *ring) next(at uint64, pid int, offset uint64) *capture.Sample {
	const stackAt = 0x7000000
	data := make([]byte, 32)
	binary.LittleEndian.PutUint64(data[8:], codeAt+offset)
	r.kernel[0] = offset
	r.regions[0] = unwind.Region{Addr: stackAt, Data: data}
	r.sample = *sampleOf(at, mainOf(pid))
	r.sample.Kernel = r.kernel[:]
	r.sample.Snapshot.Regions = r.regions[:]
	r.sample.Snapshot.Regs.Set(cpus.Native().Layout().SP, stackAt)
	r.sample.Snapshot.Regs.Set(cpus.Native().Layout().FP, stackAt)
	return &r.sample
}

func TestQueuedSamplesKeepTheirProgramNameAndMemory(t *testing.T) {
	const processes, samples = 6, 40_000
	s := newScene(t, Options{})
	s.AllowHelpers(3)
	random := rand.New(rand.NewPCG(1, 2))
	type state struct{ name, program string }
	states := map[int]state{}
	for pid := 1; pid <= processes; pid++ {
		states[pid] = state{"first", "first"}
		s.startJIT(1, pid, "first")
	}
	want := map[string]int64{}
	var source ring
	for i := range uint64(samples) {
		at, pid, name := 2+i*uint64(20*time.Microsecond), 1+random.IntN(processes), fmt.Sprint("p", i)
		switch random.IntN(1000) {
		case 0:
			s.startJIT(at, pid, name)
			states[pid] = state{name, name}
		case 1:
			s.Rename(mainOf(pid), name)
			states[pid] = state{name, states[pid].program}
		case 2: // the ID is used again
			parent := 1 + pid%processes
			s.Exit(at, mainOf(pid))
			s.Fork(at, mainOf(parent), mainOf(pid))
			s.Map(at, mainOf(pid), generated)
			states[pid] = states[parent]
		}
		if i%200 == 0 {
			s.Flush()
		}
		offset := 1 + random.Uint64N(8)
		s.Sample(source.next(at, pid, offset))
		want[fmt.Sprintf("%d %s kernel %x [%s] 0 [%[4]s] %[3]x", pid, states[pid].name, offset, states[pid].program)]++
	}
	s.Flush()
	got := map[string]int64{}
	for _, sample := range s.profile.Samples {
		thread := s.profile.Threads[sample.Thread]
		words := []string{fmt.Sprint(thread.PID), thread.Name}
		for node := sample.Stack.Leaf; node != profile.NoNode; node = s.profile.Nodes[node].Caller {
			l := &s.profile.Locations[s.profile.Nodes[node].Location]
			words = append(words, fmt.Sprintf("%s %x", l.Module.Path, l.PC.Addr()))
		}
		got[strings.Join(words, " ")] += sample.Count
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %.2000s\nwant %.2000s", fmt.Sprint(got), fmt.Sprint(want))
	}
	if s.Shared() < samples/2 || len(s.crew.lanes) != 4 {
		t.Errorf("%d samples were shared among %d lanes", s.Shared(), len(s.crew.lanes))
	}
}

func TestWorkIsSharedOnlyWhereThatHelps(t *testing.T) {
	for name, test := range map[string]struct {
		options                Options
		helpers, processes, hz int
		isNative, wants        bool
	}{
		"many runtimes":  {helpers: 1, processes: 16, hz: 999, wants: true},
		"few samples":    {helpers: 1, processes: 4, hz: 999},
		"one process":    {helpers: 1, processes: 1, hz: 64_000},
		"native code":    {helpers: 1, processes: 16, hz: 999, isNative: true},
		"no other core":  {helpers: 0, processes: 16, hz: 999},
		"waits in order": {options: Options{Waits: true}, helpers: 1, processes: 16, hz: 999},
	} {
		s := newScene(t, test.options)
		s.AllowHelpers(test.helpers)
		for pid := 1; pid <= test.processes; pid++ {
			if test.isNative {
				s.exec(1, pid, name)
			} else {
				s.startJIT(1, pid, name)
			}
		}
		for at := uint64(2); at < uint64(time.Second); at += uint64(time.Second) / uint64(test.hz) {
			for pid := 1; pid <= test.processes; pid++ {
				s.sample(at, mainOf(pid))
			}
			s.Flush()
		}
		if s.Shared() > 0 != test.wants {
			t.Errorf("%s: %d samples were shared", name, s.Shared())
		}
	}
}

func TestHelpersLeaveOnceTheLoadHas(t *testing.T) {
	var d demand
	var shares [2]share
	for at := uint64(1); at < uint64(5*time.Second); at += uint64(time.Millisecond) {
		d.advance(at)
		if at < uint64(time.Second) {
			d.count(&shares[0], 300*time.Microsecond)
			d.count(&shares[1], 300*time.Microsecond)
		}
		if want, isAsked := map[uint64]int{1: 0, 5e8 + 1: 2, 25e8 + 1: 2, 35e8 + 1: 0}[at]; isAsked && d.helpers != want {
			t.Errorf("after %v there are %d helpers, want %d", time.Duration(at), d.helpers, want)
		}
	}
}
