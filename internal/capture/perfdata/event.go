package perfdata

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// The fields that a sample may have, from enum perf_event_sample_format.
const (
	hasIP         = 1 << 0
	hasThread     = 1 << 1
	hasTime       = 1 << 2
	hasAddr       = 1 << 3
	hasRead       = 1 << 4
	hasChain      = 1 << 5
	hasID         = 1 << 6
	hasCPU        = 1 << 7
	hasPeriod     = 1 << 8
	hasStreamID   = 1 << 9
	hasRaw        = 1 << 10
	hasBranches   = 1 << 11
	hasRegisters  = 1 << 12
	hasStack      = 1 << 13
	hasIdentifier = 1 << 16
)

// The flags of struct perf_event_attr.
const (
	flagsExclude    = 7 << 4 // the user's code, the kernel's and the hypervisor's
	flagFrequency   = 1 << 10
	flagSampleIDAll = 1 << 18
	flagNoUserChain = 1 << 22
)

const (
	typeHardware, typeSoftware, typeCache = 0, 1, 3
	cpuClock, taskClock, dummy            = 0, 1, 9
	usualChainLimit                       = 127
)

// An Event is one of the things that perf was asked to sample.
type Event struct {
	Name    string // as perf spells it, such as "cycles:u"
	Samples uint64 // how many Replay has met

	kind               uint32
	config, period     uint64
	fields, readFormat uint64
	flags, branchTypes uint64
	registers          uint64
	chainLimit         int
	ids                []byte // that its records have
}

// parseEvent reads a struct perf_event_attr of any age: fields that it is too short for are zero.
func parseEvent(attr []byte) *Event {
	var full [112]byte
	copy(full[:], attr)
	word := func(offset int) uint64 { return binary.LittleEndian.Uint64(full[offset:]) }
	e := &Event{
		kind: uint32(word(0)), config: word(8), period: word(16), fields: word(24), readFormat: word(32),
		flags: word(40), branchTypes: word(72), registers: word(80), chainLimit: int(binary.LittleEndian.Uint16(full[108:])),
	}
	if e.chainLimit == 0 {
		e.chainLimit = usualChainLimit
	}
	counted := e.config - e.pmu()<<32
	e.Name = fmt.Sprintf("event-%d-%#x", e.kind, counted)
	if names := standardNames[e.kind]; counted < uint64(len(names)) {
		e.Name = names[counted]
	}
	if e.pmu() != 0 {
		e.Name = fmt.Sprintf("pmu-%d/%s/", e.pmu(), e.Name)
	}
	return e
}

// pmu returns the number of the kind of core that a generic event is for, or 0 if it is for all.
func (e *Event) pmu() uint64 {
	if e.kind != typeHardware && e.kind != typeCache {
		return 0
	}
	return e.config >> 32
}

var standardNames = map[uint32][]string{
	typeHardware: {"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses"},
	typeSoftware: {"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults", "major-faults"},
}

// IsClock reports whether the event's values are nanoseconds of CPU time.
func (e *Event) IsClock() bool {
	return e.kind == typeSoftware && (e.config == cpuClock || e.config == taskClock)
}

// HasTimes reports whether its samples say when they were taken.
func (e *Event) HasTimes() bool { return e.fields&hasTime != 0 }

// HasCallers reports whether its samples hold more than the running function.
func (e *Event) HasCallers() bool { return e.fields&(hasChain|hasStack) != 0 }

// Period returns the usual value of a sample, or 0 if that varies.
func (e *Event) Period() int64 {
	switch {
	case e.flags&flagFrequency == 0:
		return int64(e.period &^ (1 << 63))
	case e.IsClock() && e.period > 0:
		return int64(1e9 / e.period)
	}
	return 0
}

// size returns how many bytes those of the given one-word fields take that the event has.
func (e *Event) size(fields uint64) uint64 { return 8 * uint64(bits.OnesCount64(e.fields&fields)) }

// idInSample and idInTrailer return the ID of a record's own event. All events of a file agree on
// where that is, so any one will do to find it.
func (e *Event) idInSample(body []byte) uint64 {
	r := wire.NewReader(body)
	if e.fields&hasIdentifier == 0 {
		r.Skip(e.size(hasIP | hasThread | hasTime | hasAddr))
	}
	return r.U64()
}

func (e *Event) idInTrailer(body []byte) uint64 {
	if e.fields&hasIdentifier != 0 {
		return wordFromEnd(body, 0)
	}
	return wordFromEnd(body, e.size(hasStreamID|hasCPU))
}

// timeInTrailer returns the time of a record that is not a sample, if it has one.
func (e *Event) timeInTrailer(body []byte) (uint64, bool) {
	return wordFromEnd(body, e.size(hasID|hasStreamID|hasCPU|hasIdentifier)), e.flags&flagSampleIDAll != 0 && e.HasTimes()
}

func wordFromEnd(body []byte, after uint64) uint64 {
	r := wire.At(body, uint64(len(body))-after-8)
	return r.U64()
}
