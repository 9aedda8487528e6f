package v8

import (
	"bytes"
	"encoding/binary"
	"os"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const (
	ourCounter, otherCounter = 8, 16
	noThread                 = 1 << 30
)

// A process has two heaps' counts for its memory. Its threads are our own.
type process struct {
	*reader
	memory []byte
}

func newProcess(count uint32) *process {
	p := &process{memory: make([]byte, 24)}
	p.setCount(count)
	p.reader = &reader{
		build: &build{}, heap: heap{Memory: vm.Memory{ReaderAt: bytes.NewReader(p.memory)}},
		target: &vm.Target{PID: os.Getpid()}, isolates: map[int]*isolate{}, names: newNames(),
	}
	return p
}

func (p *process) setCount(count uint32) { binary.LittleEndian.PutUint32(p.memory[ourCounter:], count) }

// sample takes one now, with what the plan would copy.
func (p *process) sample() *unwind.Snapshot {
	s := p.sampleWithNoPlan()
	count := binary.LittleEndian.Uint32(p.memory[ourCounter:])
	s.Anchors = []unwind.Anchor{{Key: counterAnchor, Value: ourCounter}, {Key: countAnchor, Value: uint64(count)}}
	return s
}

func (p *process) sampleWithNoPlan() *unwind.Snapshot {
	time.Sleep(time.Microsecond) // so that no two events have one time
	defer time.Sleep(time.Microsecond)
	return &unwind.Snapshot{Time: clock.Now(), Thread: os.Getpid()}
}

func (p *process) walk(s *unwind.Snapshot) {
	p.target.Sampled = s
	p.setMoment(s.Time)
}

// read is the sighting of an object that is read now.
func (p *process) read() *sighting {
	s := p.newSighting(0)
	s.counter = ourCounter
	return &s
}

func TestLateReadCountsOnlyInTheSamplesEpoch(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*process, *unwind.Snapshot)
		want      bool
	}{
		"nothing":      {func(*process, *unwind.Snapshot) {}, true},
		"a collection": {func(p *process, _ *unwind.Snapshot) { p.setCount(8) }, false},
		// The next worker's heap can have the same address and the same count.
		"the thread's end":  {func(_ *process, s *unwind.Snapshot) { s.Thread = noThread }, false},
		"the process's end": {func(p *process, _ *unwind.Snapshot) { p.ReaderAt = bytes.NewReader(nil) }, false},
	} {
		p := newProcess(7)
		s := p.sample()
		c.meanwhile(p, s)
		p.walk(s)
		if got := p.proves(p.read()); got != c.want {
			t.Errorf("after %s, got %v", name, got)
		}
	}
}

func TestEpochProvesNothingOfAnotherHeap(t *testing.T) {
	p := newProcess(7)
	p.walk(p.sample())
	object := p.read()
	object.counter = otherCounter
	if p.proves(object) {
		t.Error("it is proved")
	}
}

func TestProofLastsForOneEpoch(t *testing.T) {
	p := newProcess(7)
	p.walk(p.sample())
	object := p.read()
	p.proves(object)

	late := p.sample()
	p.setCount(8)
	p.walk(late)
	if !p.isCurrent(object) || !p.proves(object) {
		t.Error("a sample of the same epoch needs another read")
	}
	p.walk(p.sample())
	if p.isCurrent(object) {
		t.Error("a sample of the next epoch needs none")
	}
}

func TestSampleWithNoPlanTakesAnEpochThatWasSeenAroundIt(t *testing.T) {
	p := newProcess(7)
	p.walk(p.sampleWithNoPlan())
	if p.proves(p.read()) {
		t.Error("the first sample is proved, though a collection may have followed it")
	}
	p.Watch()
	p.walk(p.sampleWithNoPlan())
	if !p.proves(p.read()) {
		t.Error("a sample between two equal counts is not proved")
	}
	late := p.sampleWithNoPlan()
	p.setCount(8)
	p.walk(late)
	if p.proves(p.read()) {
		t.Error("a sample between two other counts is proved")
	}
}

func TestHeapThatWasNeverCollectedNeedsNoPlan(t *testing.T) {
	p := newProcess(0)
	p.walk(p.sampleWithNoPlan())
	if !p.proves(p.read()) {
		t.Error("it is not proved")
	}
}

func TestDelayFollowsEpochsAndNovelty(t *testing.T) {
	const now = uint64(time.Hour)
	delay := func(length time.Duration, oneNovelIn uint64) time.Duration {
		i := newIsolate(1)
		i.beginEpoch(epoch{}, now-uint64(length))
		for at := range uint64(10 * noveltyMemory) {
			i.novelty.noteSample(at)
			if at%oneNovelIn == 0 {
				i.novelty.noteNovel(at)
			}
		}
		return i.delayAt(now)
	}
	if got := delay(100*time.Millisecond, 2); got > time.Millisecond {
		t.Errorf("a churning script waits %v", got)
	}
	if got := delay(2*time.Second, 100); got < longestDelay {
		t.Errorf("a steady program waits only %v", got)
	}
}
