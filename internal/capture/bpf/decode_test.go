//go:build linux

package bpf

import (
	"encoding/binary"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
)

// A firstKeeper keeps only the first sample after each flush.
type firstKeeper struct {
	t       *testing.T
	ring    *ring
	kept    []uint64 // the ring's position at that sample
	flushes int
}

func (k *firstKeeper) IsKeeping() bool { return len(k.kept) > 0 }

func (k *firstKeeper) Flush() {
	if consumed := k.ring.consumed.Load(); consumed != k.kept[0] {
		k.t.Errorf("the ring was given back up to %d, while the sample at %d was kept", consumed, k.kept[0])
	}
	k.kept = nil
	k.flushes++
}

func TestKeptSampleHoldsOnlyAPartOfTheRing(t *testing.T) {
	const size, stride = 1 << 20, uint64(unix.BPF_RINGBUF_HDR_SZ + noteSize)
	r := &ring{consumed: new(atomic.Uint64), produced: new(atomic.Uint64), data: make([]byte, size), mask: size - 1}
	for ; r.produced.Load()+stride <= size; r.produced.Add(stride) {
		record := r.data[r.produced.Load():]
		binary.NativeEndian.PutUint32(record, uint32(noteSize))
		binary.NativeEndian.PutUint32(record[unix.BPF_RINGBUF_HDR_SZ:], uint32(programRecordKindRECORD_HEAP))
	}
	keeper := &firstKeeper{t: t, ring: r}
	s := &Sampler{ring: r, keeper: keeper}
	var position uint64
	s.Mark()
	s.Drain(func(*capture.Sample) {
		if !keeper.IsKeeping() {
			keeper.kept = append(keeper.kept, position)
		}
		position += stride
	})
	if position != r.produced.Load() || r.consumed.Load() != position || keeper.IsKeeping() || keeper.flushes != 8 {
		t.Errorf("of %d bytes, %d were handled and %d given back, in %d flushes", r.produced.Load(), position, r.consumed.Load(), keeper.flushes)
	}
}
