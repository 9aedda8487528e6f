//go:build linux

package bpf

import (
	"encoding/binary"
	"unsafe"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const maxKernelFrames = 256 // MAX_KERNEL_BYTES in sample.c

// Mark implements perfevent.Sampler.
func (s *Sampler) Mark() {
	// A record that is busy now may get a time later than changes that have not been read yet.
	r := s.ring
	for produced := r.produced.Load(); r.marked < produced; {
		_, next, busy := r.record(r.marked)
		if busy {
			return
		}
		r.marked = next
	}
}

// SetKeeper says that the handler of the samples is one.
func (s *Sampler) SetKeeper(keeper capture.Keeper) { s.keeper = keeper }

// Drain implements perfevent.Sampler.
func (s *Sampler) Drain(handle func(*capture.Sample)) {
	r := s.ring
	for position := r.consumed.Load(); position < r.marked; {
		var record []byte
		record, position, _ = r.record(position)
		if record != nil && isHead(binary.NativeEndian.Uint32(record)) {
			s.decodeHead(record, position)
			handle(&s.sample)
		}
		if s.keeper != nil && s.keeper.IsKeeping() {
			if position < r.marked && position-r.consumed.Load() < r.batchSize() {
				continue
			}
			s.keeper.Flush()
		}
		r.consumed.Store(position)
	}
}

func (s *Sampler) decodeHead(record []byte, next uint64) {
	if len(record) == noteSize {
		s.decodeNote(record)
	} else {
		s.decode((*programSample)(unsafe.Pointer(&record[0])), next)
	}
}

func isHead(kind uint32) bool {
	switch programRecordKind(kind) {
	case programRecordKindRECORD_USER_MEMORY, programRecordKindRECORD_KERNEL_FRAMES, programRecordKindRECORD_PACK:
		return false
	}
	return true
}

// A note is the start of a sample, with no thread and no stack.
const noteSize = int(unsafe.Offsetof(programSample{}.Regs))

func (s *Sampler) decodeNote(record []byte) {
	var note programSample
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&note)), noteSize), record)
	sample := &s.sample
	*sample = capture.Sample{
		Value: note.Value, Kernel: sample.Kernel[:0], User: capture.UserNone,
		Snapshot: unwind.Snapshot{Time: note.Time, Anchors: sample.Snapshot.Anchors[:0], Regions: sample.Snapshot.Regions[:0]},
	}
	s.decodeSubject(&note)
}

func (s *Sampler) decodeSubject(head *programSample) {
	switch programRecordKind(head.Kind) {
	case programRecordKindRECORD_SAMPLE:
		s.sample.Awaited = awaitedIn(&head.Subject)
	case programRecordKindRECORD_WAKE:
		s.wake = wakeIn(&head.Subject)
		s.sample.Wake = &s.wake
	case programRecordKindRECORD_HEAP:
		s.heapEvent = heapEventIn(&head.Subject)
		s.sample.Heap = &s.heapEvent
	}
}

// decode reads a sample whose chunks lie somewhere after position.
func (s *Sampler) decode(head *programSample, position uint64) {
	sample := &s.sample
	*sample = capture.Sample{
		Thread:  capture.Thread{PID: int(head.Pid), TID: int(head.Tid)},
		Value:   head.Value,
		Last:    programRecordKind(head.Kind) == programRecordKindRECORD_LAST_STACK,
		Kernel:  sample.Kernel[:0],
		User:    capture.UserState(head.UserState),
		PlanTag: head.PlanTag,
		Snapshot: unwind.Snapshot{
			Time: head.Time, StackTop: head.StackTop, Anchors: sample.Snapshot.Anchors[:0], Regions: sample.Snapshot.Regions[:0],
		},
	}
	s.decodeSubject(head)
	readRegisters(head, &sample.Snapshot.Regs)
	if sample.Wake != nil {
		sample.Wake.Argument, _ = sample.Snapshot.Regs.Get(firstArgument)
	}
	for i, value := range head.Anchors[:head.AnchorCount] {
		sample.Snapshot.Anchors = append(sample.Snapshot.Anchors, unwind.Anchor{Key: unwind.AnchorKey(head.AnchorKeys[i]), Value: value})
	}
	s.planned = s.planned[:0]
	for left, produced := head.Chunks, s.ring.produced.Load(); left > 0 && position < produced; {
		var record []byte
		record, position, _ = s.ring.record(position)
		if record == nil {
			continue
		}
		chunk := (*programChunk)(unsafe.Pointer(&record[0]))
		if chunk.Writer != head.Writer {
			continue
		}
		if isHead(chunk.Kind) { // a timer interrupted the copy of a last stack, and copied the same bytes
			left += (*programSample)(unsafe.Pointer(chunk)).Chunks
			continue
		}
		left--
		data := wire.Slice(record, uint64(unsafe.Offsetof(chunk.Data)), chunk.Size)
		switch programRecordKind(chunk.Kind) {
		case programRecordKindRECORD_KERNEL_FRAMES:
			sample.Kernel = appendKernelFrames(sample.Kernel, data)
			sample.KernelCut = len(sample.Kernel) >= s.kernelLimit
		case programRecordKindRECORD_PACK:
			s.fetched += fetch(data)
			s.planned = appendPacked(s.planned, data)
		default:
			sample.Snapshot.Regions = append(sample.Snapshot.Regions, unwind.Region{Addr: chunk.Addr, Data: data})
		}
	}
	sample.Snapshot.Regions = append(sample.Snapshot.Regions, s.planned...)
}

// fetch reads each cache line of what another CPU has written. These reads overlap, while those that follow
// a pack's headers would each wait for the one before.
func fetch(data []byte) (sum byte) {
	const cacheLine = 64
	for i := 0; i < len(data); i += cacheLine {
		sum += data[i]
	}
	return sum
}

// appendPacked adds the copies in a struct pack of plan.h.
func appendPacked(regions []unwind.Region, data []byte) []unwind.Region {
	for len(data) > 0 {
		addr, size := binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint64(data[8:])
		data = data[plan.CopyHeader:]
		regions = append(regions, unwind.Region{Addr: addr, Data: data[:size]})
		data = data[(size+7)&^7:]
	}
	return regions
}

// appendKernelFrames leaves out the zero entries that the kernel sometimes counts at the end.
func appendKernelFrames(frames []uint64, data []byte) []uint64 {
	for r := wire.NewReader(data); r.Len() > 0; {
		if addr := r.U64(); addr != 0 {
			frames = append(frames, addr)
		}
	}
	return frames
}
