package jit

import (
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const maxSightings = 1 << 18 // in one table

// A sighting is an address over a span of time in which, as far as could be told, it held one piece of code.
type sighting struct {
	reader *reader
	code   *unwind.Code
	token  uint64
	addr   uint64
	known  placed // what had been announced when it was first seen
	rules  [2]*unwind.Rule

	around    surroundings
	checkedAt uint64
	// inFlux says that the instructions had just changed, so its samples may be from either side of that.
	inFlux bool
	// late says that its samples were walked too late to tell which listed object they are of.
	late     bool
	replaced bool // the instructions changed afterwards

	first, last uint64 // of the samples since it was last settled
	unsettled   bool
	named       *function
	everSettled bool
	symbols     []stack.Symbol
}

// sight returns the sighting that a sample belongs to.
func (r *reader) sight(addr, time uint64) *sighting {
	s, changed := r.latest[addr], false
	if s != nil && s.checkedAt != r.updatedAt {
		// A process that has ended has changed nothing.
		now := r.memory.around(addr)
		changed = now.readable() && now != s.around
		if changed {
			s.replaced = true
			delete(r.analyzers, s.known.function)
			r.gdb.reread(r.updatedAt)
		}
		s.checkedAt = r.updatedAt
		if changed || s.inFlux {
			s = nil
		}
	}
	known := r.at(addr, time)
	late := r.gdb.mayHaveMissed(known.function, time)
	if s == nil || s.known != known || s.late != late {
		if len(r.table.sightings) == maxSightings {
			r.settleAll()
			r.newTable()
		}
		s = &sighting{reader: r, addr: addr, known: known, around: r.memory.around(addr), checkedAt: r.updatedAt, inFlux: changed && !r.target.StandsStill, late: late}
		r.table.sightings, r.latest[addr] = append(r.table.sightings, s), s
		s.token, s.code = uint64(len(r.table.sightings)), unwind.NewCode(r.table.module, s)
	}
	if !s.unsettled {
		s.unsettled, s.first, s.last = true, time, time
		r.unsettled = append(r.unsettled, s)
	}
	s.first, s.last = min(s.first, time), max(s.last, time)
	return s
}

// settle names a sighting by what has been announced so far.
func (r *reader) settle(s *sighting) {
	at := r.at(s.addr, s.first)
	if at.function == nil || s.late || at != r.at(s.addr, s.last) || !r.plausible(s, at) || s.everSettled && at.function != s.named {
		s.named, s.symbols = nil, nil
	} else if !s.everSettled {
		s.named, s.symbols = at.function, at.symbols(s.addr-at.start)
	}
	s.unsettled, s.everSettled = false, true
}

// plausible is false if the instructions that were seen speak against an announcement.
func (r *reader) plausible(s *sighting, at placed) bool {
	if !at.timeline.timed {
		// An announcement that came after the code had changed is of the new code.
		return at == s.known || !s.replaced
	}
	// Up to its latest record, a file has told of every change.
	return s.last <= at.timeline.latest || s.around.resembles(at.instructions(), s.addr-at.start)
}

func (r *reader) settleAll() {
	if len(r.unsettled) > 0 && r.target.PID != 0 {
		r.update()
	}
	for _, s := range r.unsettled {
		r.settle(s)
	}
	r.unsettled = nil
}

// forgetPast settles the sightings that no later announcement can concern, and frees the history
// that the others do not need.
func (r *reader) forgetPast() {
	needed := r.updatedAt - min(r.updatedAt, uint64(10*time.Second)) // samples are walked sooner
	r.unsettled = slices.DeleteFunc(r.unsettled, func(s *sighting) bool {
		// Code that is still unannounced has no history to keep.
		at := r.at(s.addr, s.first)
		if at.function != nil && (!at.timeline.timed || s.last <= at.timeline.latest) {
			r.settle(s)
		} else if at.function != nil {
			needed = min(needed, s.first)
		}
		return !s.unsettled
	})
	for _, source := range r.sources {
		if codes := source.codes(); codes.timed {
			codes.Forget(min(needed, codes.latest))
		} else {
			codes.Forget(needed)
		}
	}
}
