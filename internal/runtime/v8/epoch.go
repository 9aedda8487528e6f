package v8

import (
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// An epoch is the time between two of a heap's full collections. Functions, scripts and code are freed
// and moved only at its start, while the thread is still in the collector. So what the frames of any
// later sample point to is still there, whole, for as long as the epoch lasts.
type epoch struct {
	counter uint64 // the address of the heap's count of collections
	count   uint32
}

// A moment is when the sample that is being walked was taken.
type moment struct {
	sampledAt uint64
	// readAt is no earlier than the sample, and no later than any read that is made for it.
	readAt uint64
	// hasEpoch says that the sample is known to be from its isolate's latest epoch.
	hasEpoch bool
	// standsStill says that the thread has not run since, so its frames keep all that they point to.
	standsStill bool
}

// A sighting says when an object was at its address: from foundAt to checkedAt, and throughout liveIn.
type sighting struct {
	foundAt, checkedAt uint64
	counter            uint64 // of its heap; 0 if that cannot be read
	liveIn             *epoch // nil until it is known to have been in use in one
}

// setMoment is called before a walk is told of any code that runs JavaScript.
func (r *reader) setMoment(time uint64) {
	r.standsStill = r.target.StandsStill
	switch {
	case r.target.PID == 0: // nothing changes in a core file
		r.sampledAt, r.readAt, r.standsStill = 1, 1, true
	case time == 0 || time == codemap.Now:
		r.sampledAt = clock.Now()
		r.readAt = r.sampledAt
	case time > r.readAt:
		r.sampledAt, r.readAt = time, max(time, clock.Now())
		r.startBatch()
	default:
		r.sampledAt = time
	}
	thread := 0
	if r.target.Sampled != nil {
		thread = r.target.Sampled.Thread
	}
	r.enterIsolate(thread)
	r.novelty.noteSample(r.sampledAt)
	r.findEpoch(r.target.Sampled)
}

func (r *reader) startBatch() {
	const maxKnown, maxBytes = 1 << 18, 64 << 20
	clear(r.counters)
	r.dropEndedIsolates()
	if len(r.names.sites)+r.heldObjects > maxKnown || r.heldBytes > maxBytes {
		r.forget()
	}
}

// findEpoch takes the snapshot that is being walked, or nil.
func (r *reader) findEpoch(snapshot *unwind.Snapshot) {
	copied, wasCopied := epochOf(snapshot)
	switch {
	case wasCopied && (r.latest == nil || *r.latest != copied):
		r.beginEpoch(copied, r.sampledAt)
	case wasCopied:
		r.beganAt = min(r.beganAt, r.sampledAt)
	}
	// A sample that lacks the count is from an epoch that was seen before it and still lasts.
	r.hasEpoch = wasCopied || !r.standsStill && r.latest != nil && r.beganAt <= r.sampledAt && r.epochLasted()
	switch isCollecting := snapshot != nil && r.hasMetCollector && r.collectingIn == r.target.Walks; {
	case !isCollecting:
		r.hasLeftCollector = r.hasLeftCollector || r.hasEpoch
	case !r.hasLeftCollector: // the count has risen, but what the frames point to may be yet to move
		r.hasEpoch = false
	}
}

func (i *isolate) beginEpoch(next epoch, at uint64) {
	if i.latest != nil {
		i.lastLength = at - min(at, i.beganAt)
	}
	i.latest = &next
	i.beganAt = at
	i.lastedTo = 0
	i.hasEnded = false
	i.hasLeftCollector = false
}

// Watch implements vm.Watcher. It reads the count of each heap whose samples have lacked it, for the
// sake of those to come.
func (r *reader) Watch() {
	for _, i := range r.isolates {
		if i.unwatched == 0 {
			continue
		}
		count, ok := r.readCount(i.unwatched)
		if now := (epoch{i.unwatched, count}); ok && (i.latest == nil || *i.latest != now) {
			i.beginEpoch(now, clock.Now())
		}
		i.unwatched = 0
	}
}

// IsRestless implements vm.Watcher.
func (r *reader) IsRestless() bool { return false }

// newSighting is of an object that has just been read.
func (r *reader) newSighting(object uint64) sighting {
	return sighting{foundAt: max(r.readAt, clock.Now()), checkedAt: r.readAt, counter: r.counterOf(object)}
}

// isCurrent reports whether an object is known, with no new read, to have been there at the sample or since.
func (r *reader) isCurrent(s *sighting) bool { return r.isLive(s) || r.sampledAt <= s.checkedAt }

func (r *reader) isLive(s *sighting) bool { return r.hasEpoch && s.liveIn == r.latest }

// proves takes an object that is current, at an address to which one of the sample's frames points.
// It reports whether that is the very object that the frame pointed to.
func (r *reader) proves(s *sighting) bool {
	if r.standsStill || r.isLive(s) {
		return true
	}
	if !r.hasEpoch {
		r.unwatched = s.counter
		r.findFirstEpoch(s.counter)
	}
	if s.foundAt > r.sampledAt {
		r.novelty.noteNovel(r.sampledAt)
	}
	inEpoch := r.hasEpoch && s.counter == r.latest.counter
	if s.foundAt > r.sampledAt && (!inEpoch || !r.epochLasts()) {
		return false
	}
	s.foundAt = min(s.foundAt, r.sampledAt)
	if inEpoch {
		s.liveIn = r.latest
	}
	return true
}

// findFirstEpoch gives the sample an epoch if its heap has never been collected.
func (r *reader) findFirstEpoch(counter uint64) {
	if r.latest != nil || counter == 0 {
		return
	}
	if count, ok := r.readCount(counter); ok && count == 0 {
		r.beginEpoch(epoch{counter: counter}, r.sampledAt)
		r.hasEpoch = r.epochLasts()
	}
}

// epochLasts reports whether the isolate has had no full collection since its latest epoch was seen.
func (r *reader) epochLasts() bool {
	if !r.hasEnded {
		count, ok := r.readCount(r.latest.counter)
		r.hasEnded = !ok || count != r.latest.count || !r.stillRuns(r.isolate)
	}
	if !r.hasEnded {
		r.lastedTo = r.readAt
	}
	return !r.hasEnded
}

// epochLasted is like epochLasts, but only up to the sample.
func (r *reader) epochLasted() bool { return r.sampledAt <= r.lastedTo || r.epochLasts() }

func (r *reader) readCount(counter uint64) (uint32, bool) {
	count := r.Peek(counter, counterSize)
	if len(count) < counterSize {
		return 0, false
	}
	return binary.LittleEndian.Uint32(count), true
}

// counterOf returns the counter of the heap that holds an address, or 0 if that is in none.
func (r *reader) counterOf(addr uint64) uint64 {
	if r.collections == nil {
		return 0
	}
	page := addr & heapPageMask
	counter, ok := r.counters[page]
	if !ok {
		heap := page
		for _, offset := range r.pageToHeap {
			heap = r.Word(heap + uint64(offset))
		}
		collector := r.Word(heap + uint64(r.collections.collector))
		if heap != 0 && r.Word(collector+r.collectorHeap) == heap {
			counter = collector + uint64(r.collections.counter)
		}
		r.counters[page] = counter
	}
	return counter
}
