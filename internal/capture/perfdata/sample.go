package perfdata

import (
	"encoding/binary"
	"math/bits"
	"sync"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfrecord"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// What comes before a sample's stack nearly always fits in this.
const sampleHeadSize = 1024

// The largest values in a call chain are not addresses, but say whose addresses follow.
const (
	firstMarker  = 1<<64 - 4095
	markerKernel = 1<<64 - 128
	markerUser   = 1<<64 - 512
)

const abiNone, abi32 = 0, 1

// A queuedSample waits for its turn. In a file its stack waits where it is.
type queuedSample struct {
	capture.Sample
	event     *Event
	region    [1]unwind.Region
	stack     []byte
	file      *fileSource
	stackAt   int64
	stackSize int
}

var spareSamples = sync.Pool{New: func() any { return new(queuedSample) }}

// readSample queues a sample if it is of a chosen event, and reports whether it was whole.
func (p *replay) readSample(records source, h header) bool {
	head := records.peek(0, min(h.size, sampleHeadSize))
	if len(head) < min(h.size, sampleHeadSize) {
		return false
	}
	event := p.eventOf(p.Events[0].idInSample(head[headerSize:]))
	s := spareSamples.Get().(*queuedSample)
	var stackAt, room int
	chosen, valid := p.chosen.Has(event), false
	if chosen {
		stackAt, room, valid = p.parse(s, event, h, head)
		if !valid && len(head) < h.size {
			stackAt, room, valid = p.parse(s, event, h, records.peek(0, h.size))
		}
	}
	if valid && room > 0 {
		// How much of the room the kernel could fill comes after it.
		used := wire.NewReader(records.peek(stackAt+room, 8))
		s.stackSize = int(min(used.U64(), uint64(room)))
	}
	if len(records.peek(h.size-1, 1)) == 0 {
		return false
	}
	event.Samples++
	if !valid {
		spareSamples.Put(s)
		if chosen {
			p.malformed++
		}
		return true
	}
	if file, ok := records.(*fileSource); ok {
		s.file, s.stackAt = file, file.position+int64(stackAt)
	} else {
		s.stack = append(s.stack, records.peek(stackAt, s.stackSize)...)
	}
	p.latest = s.Snapshot.Time
	p.queue.add(entry{time: p.latest, size: 512 + len(s.stack) + 8*(len(s.Kernel)+len(s.Chain)), sample: s})
	return true
}

// parse reads a sample up to its copy of the stack, and returns where in the record that is.
func (p *replay) parse(s *queuedSample, e *Event, h header, record []byte) (stackAt, room int, valid bool) {
	r := wire.At(record, headerSize)
	optional := func(field, otherwise uint64) uint64 {
		if e.fields&field != 0 {
			return r.U64()
		}
		return otherwise
	}
	*s = queuedSample{Sample: capture.Sample{Kernel: s.Kernel[:0], Chain: s.Chain[:0], User: capture.UserChain}, event: e, stack: s.stack[:0]}
	r.Skip(e.size(hasIdentifier))
	ip := optional(hasIP, 0)
	if e.fields&hasThread != 0 {
		s.Thread = perfrecord.ReadThread(&r)
	}
	s.Snapshot.Time = optional(hasTime, 0)
	r.Skip(e.size(hasAddr | hasID | hasStreamID | hasCPU))
	const maxPeriod = 1 << 40 // so that no sum overflows
	s.Value = int64(min(optional(hasPeriod, uint64(max(1, e.Period()))), maxPeriod))
	e.skipCounters(&r)
	s.splitChain(r.Bytes(8*min(optional(hasChain, 0), maxRecordSize)), e.chainLimit)
	if len(s.Kernel)+len(s.Chain) == 0 && ip != 0 {
		switch h.misc & miscMode {
		case miscKernel:
			s.Kernel, s.KernelCut = append(s.Kernel, ip), e.fields&(hasStack|hasChain) == hasStack
		case miscUser:
			s.Chain = append(s.Chain, ip)
		}
	}
	e.skipRawAndBranches(&r)
	if e.fields&hasRegisters != 0 {
		abi := r.U64()
		hasPC := abi != abiNone && p.layout.registers.Read(e.registers, r.U64, &s.Snapshot.Regs)
		switch {
		case e.fields&hasStack == 0:
		case abi == abiNone:
			s.User = capture.UserGone
		case abi == abi32:
			s.User = capture.UserForeign
		case hasPC:
			s.User = capture.UserCaptured
		}
	}
	size := optional(hasStack, 0)
	return int(r.Pos()), int(size), !r.Failed() && size < maxRecordSize && (size == 0 || r.Pos()+size+8 <= uint64(h.size))
}

// splitChain keeps the host kernel's addresses and the user's. A guest's are in code that is not known.
func (s *queuedSample) splitChain(words []byte, limit int) {
	var context uint64
	depth := 0
	for ; len(words) >= 8; words = words[8:] {
		addr := binary.LittleEndian.Uint64(words)
		if addr >= firstMarker {
			context = addr
			continue
		}
		depth++
		if context == markerKernel && addr != 0 {
			s.Kernel = append(s.Kernel, addr)
		} else if context == markerUser {
			s.Chain = append(s.Chain, addr)
		}
	}
	s.KernelCut, s.ChainCut = len(s.Kernel) == limit, depth == limit
}

func (e *Event) skipCounters(r *wire.Reader) {
	const times, perCounter, group = 1<<0 | 1<<1, 1<<2 | 1<<4, 1 << 3
	if e.fields&hasRead == 0 {
		return
	}
	counters := uint64(1)
	if e.readFormat&group != 0 {
		counters = min(r.U64(), maxRecordSize)
	}
	r.Skip(8 * (uint64(bits.OnesCount64(e.readFormat&times)) + counters*uint64(1+bits.OnesCount64(e.readFormat&perCounter))))
}

func (e *Event) skipRawAndBranches(r *wire.Reader) {
	const hasIndex, hasCounters, branchSize = 1 << 17, 1 << 19, 24
	if e.fields&hasRaw != 0 {
		r.Skip(uint64(r.U32()))
	}
	if e.fields&hasBranches != 0 {
		count := min(r.U64(), maxRecordSize)
		r.Skip(count * branchSize)
		if e.branchTypes&hasIndex != 0 {
			r.Skip(8)
		}
		if e.branchTypes&hasCounters != 0 {
			r.Skip(8 * count)
		}
	}
}

func (p *replay) deliverSample(s *queuedSample) {
	hasUserChain := s.event.fields&hasChain != 0 && s.event.flags&flagNoUserChain == 0
	switch noUserSide := s.User == capture.UserGone || s.User == capture.UserChain && len(s.Chain) == 0 && hasUserChain && !s.ChainCut; {
	case noUserSide && !p.hasUserCode[s.PID] && len(s.Kernel) > 0:
		s.User = capture.UserNone
	case noUserSide:
		s.User = capture.UserGone
	case s.User == capture.UserCaptured && s.stackSize > 0:
		data := s.stack
		if s.file != nil {
			if p.stackBuffer == nil {
				p.stackBuffer = make([]byte, maxRecordSize)
			}
			data = s.file.read(p.stackBuffer[:s.stackSize], s.stackAt)
		}
		if sp, ok := s.Snapshot.Regs.Get(p.layout.cpu.Layout().SP); ok {
			s.region[0] = unwind.Region{Addr: sp, Data: data}
			s.Snapshot.Regions = s.region[:]
		}
	}
	p.handler.Sample(&s.Sample)
	s.file = nil
	spareSamples.Put(s)
}
