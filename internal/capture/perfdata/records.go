package perfdata

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfrecord"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// The records that perf itself adds to the kernel's.
const (
	firstToolRecord   = 64
	recordAttr        = 64
	recordTracingData = 66
	recordBuildID     = 67
	recordRoundEnd    = 68
	recordAuxTrace    = 71
	recordFeature     = 80
	recordCompressed  = 81
	recordCompressed2 = 83
)

const (
	headerSize = 8

	miscMode, miscKernel, miscUser = 7, 1, 2
	miscMadeUpFork                 = 1 << 13
)

type header struct {
	kind uint32
	misc uint16
	size int
}

func readHeader(r *wire.Reader) header { return header{r.U32(), r.U16(), int(r.U16())} }

func peekHeader(records source) (header, bool) {
	r := wire.NewReader(records.peek(0, headerSize))
	h := readHeader(&r)
	return h, !r.Failed() && h.size >= headerSize
}

// peekBody returns what follows the header, unless the record is cut short.
func peekBody(records source, h header) ([]byte, bool) {
	data := records.peek(0, h.size)
	return data[min(headerSize, len(data)):], len(data) == h.size
}

// readToolRecord moves past one of perf's own records, and reports whether it was whole.
func (rec *Recording) readToolRecord(records source, h header) bool {
	body, whole := peekBody(records, h)
	if !whole {
		return false
	}
	var payload uint64 // follows the record, and is no part of its size
	switch r := wire.NewReader(body); h.kind {
	case recordAttr:
		r.Skip(4)
		size := min(uint64(r.U32()), uint64(len(body)))
		rec.addEvent(body[:size], slices.Clone(body[size:min(len(body), int(size)+8*maxIDs-rec.idBytes)]))
	case recordFeature:
		rec.readFeature(r.U64(), r.Rest)
	case recordBuildID:
		rec.addBuildID(h, body)
	case recordTracingData:
		payload = uint64(r.U32())
	case recordAuxTrace:
		payload = r.U64() &^ (3 << 62)
	}
	records.advance(int64(h.size) + int64(payload))
	return true
}

// A replay is one pass over the records.
type replay struct {
	*Recording
	chosen  Choice
	layout  *layout
	queue   queue
	handler capture.Handler

	latest      uint64       // the time of the last record that had one
	hasUserCode map[int]bool // by process
	// perf counts lost samples as they occur, and since 6.1 once more at the end.
	lostInRings, lostAtEnd uint64
	malformed              uint64
	stackBuffer            []byte
}

// Replay hands the samples of the chosen events to the handler, with the changes that they depend on, in
// time order. Damage ends it early with a warning: all that came before has then been handed over.
func (rec *Recording) Replay(chosen Choice, handler capture.Handler) error {
	layout, err := rec.layout()
	if err != nil {
		return err
	}
	rec.readBuildIDs()
	rec.indexEvents()
	p := &replay{Recording: rec, chosen: chosen, layout: layout, handler: handler, hasUserCode: map[int]bool{}}
	p.queue.deliver = p.deliver
	p.readAll()
	p.queue.flush(^uint64(0))
	rec.Lost = max(p.lostInRings, p.lostAtEnd)
	for _, records := range rec.parts {
		if err := records.failure(); err != nil {
			return err
		}
		rec.cut = rec.cut || len(records.peek(0, 1)) > 0
	}
	if rec.cut {
		rec.warn(fmt.Errorf("the recording is cut short or damaged, so only its first %d whole samples are shown", chosen.Samples()-p.malformed))
	}
	if p.lostInRings > 0 {
		rec.warn(fmt.Errorf("perf lost %d records, and if any was of a mapping, later frames may have no names or wrong ones; give 'perf record' a larger -m or a lower -F", p.lostInRings))
	}
	if p.malformed > 0 {
		rec.warn(fmt.Errorf("%d samples are damaged, and are left out", p.malformed))
	}
	return nil
}

// read moves past a record, and reports whether it was whole.
func (p *replay) read(records source, h header) (whole bool) {
	switch {
	case h.kind == recordRoundEnd:
		if len(p.parts) == 1 {
			p.queue.endRound()
		}
		fallthrough
	case h.kind >= firstToolRecord:
		whole = p.readToolRecord(records, h)
		if h.kind == recordAttr {
			p.indexEvents()
		}
		return whole
	case h.kind == perfrecord.Sample:
		whole = p.readSample(records, h)
	default:
		var body []byte
		body, whole = peekBody(records, h)
		if whole {
			p.readChange(h, body)
		}
	}
	if whole {
		records.advance(int64(h.size))
	}
	return whole
}

func (p *replay) eventOf(id uint64) *Event {
	if event := p.byID[id]; event != nil && p.Events[0].fields&(hasID|hasIdentifier) != 0 {
		return event
	}
	return p.Events[0] // perf gives the records that it makes up no ID
}

func (p *replay) readChange(h header, body []byte) {
	event := p.eventOf(p.Events[0].idInTrailer(body))
	change := perfrecord.Change{Kind: h.kind, Misc: h.misc, Body: body}
	r := wire.NewReader(body)
	switch h.kind {
	case perfrecord.Lost:
		r.Skip(8) // an event's ID, but events share their rings
		p.lostInRings += r.U64()
		return
	case perfrecord.LostSamples:
		if p.chosen.Has(event) {
			p.lostAtEnd += r.U64()
		}
		return
	case perfrecord.Mmap, perfrecord.Mmap2:
		if _, m := change.Mapping(); h.misc&miscMode != miscUser || !m.Executable {
			p.noteKernel(h, m)
			return
		}
	case perfrecord.Fork:
		// A process that was there before perf has mappings of its own to come, not its parent's.
		if parent, child := change.Relatives(); h.misc&miscMadeUpFork != 0 && parent.PID != child.PID {
			return
		}
	case perfrecord.Comm, perfrecord.Exit:
	default:
		return
	}
	var timed bool
	change.Time, timed = event.timeInTrailer(body)
	if !timed {
		change.Time = p.latest
	}
	change.Body = slices.Clone(body)
	p.queue.add(entry{time: change.Time, size: len(body), change: &change})
}

func (p *replay) noteKernel(h header, m capture.Mapping) {
	if anchor, ok := strings.CutPrefix(m.Path, "[kernel.kallsyms]"); ok && h.misc&miscMode == miscKernel {
		p.Kernel.Anchor, p.Kernel.AnchorAddr = anchor, m.Offset
		if m.BuildID != "" {
			p.Kernel.BuildID = m.BuildID
		}
	}
}

func (p *replay) deliver(e *entry) {
	if e.sample != nil {
		p.deliverSample(e.sample)
		return
	}
	switch e.change.Kind {
	case perfrecord.Mmap, perfrecord.Mmap2:
		thread, m := e.change.Mapping()
		if m.BuildID == "" {
			m.BuildID = p.buildIDs[m.Path]
		}
		p.hasUserCode[thread.PID] = true
		p.handler.Map(e.time, thread, m)
		return
	case perfrecord.Fork:
		parent, child := e.change.Relatives()
		p.hasUserCode[child.PID] = p.hasUserCode[parent.PID]
	}
	e.change.Deliver(p.handler)
}
