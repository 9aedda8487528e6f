package hotspot

import (
	"math"
	"time"

	"github.com/truestack-dev/truestack/internal/clock"
)

// The JVM is read after a sample, by when a class may have been unloaded and another loaded at its
// addresses, and so with compiled code. What is read counts for a sample only if the JVM's own
// counters show that nothing can have been freed in between, or if the very same object was there
// before the sample too.

const (
	// usualDelay bounds how much is lost when a young JVM exits, and how old a sample's code can be.
	usualDelay = 20 * time.Millisecond
	// hurriedDelay is shorter than most collections, so a poll falls between the start of one and
	// the freeing that it leads to.
	hurriedDelay  = time.Millisecond
	firstHurryFor = uint64(100 * time.Millisecond)
	hurryFor      = uint64(2 * time.Second)
	// Where no counter tells of all that is freed, everything is read again this often.
	rereadAfter = uint64(100 * time.Millisecond)
	// Elsewhere that only makes up for a damaged stack, which has led to code that was already dead.
	rereadCountedAfter = uint64(2 * time.Second)
)

// A counter is a number in the JVM that only grows.
type counter struct {
	field field
	found bool
	// first is the value that the JVM starts with.
	first, value uint64
	// since is a time from which it has had that value, or never before it is first read.
	since uint64
	// withinOneSince is a time from which it has grown by one at most.
	withinOneSince uint64
}

const never = ^uint64(0)

func counterAt(f field) counter {
	return counter{field: f, found: true, since: never, withinOneSince: never}
}

// poll reports whether the process could be read.
func (c *counter) poll(mem *memory) bool {
	if !c.found {
		return true
	}
	data := mem.Peek(c.field.offset, c.field.size)
	if uint64(len(data)) < c.field.size {
		return false
	}
	switch value := (field{size: c.field.size}).in(data); {
	case value == c.first:
		c.value, c.since, c.withinOneSince = value, 0, 0
	case value == c.value+1 && c.since != never:
		c.value, c.since, c.withinOneSince = value, clock.Now(), c.since
	case value != c.value || c.since == never:
		c.value, c.since = value, clock.Now()
		c.withinOneSince = c.since
	}
	return true
}

// A watch follows the counters.
type watch struct {
	// collections counts those that have started. What is on a stack survives all that already have.
	collections counter
	// classFrees grows before the memory of an unloaded class can be used again, and codeSweeps
	// between the last run of some code and its freeing. Only a symbol table leads to them.
	classFrees, codeSweeps counter
	// redefinitions counts those of classes. Their old methods are freed with no word, at any later time.
	redefinitions counter
	hasSweeper    bool // codeSweeps counts JDK 17's passes, not the starts and ends of markings

	polledAt   uint64 // when the last poll that succeeded began
	ended      bool   // the last poll failed
	hurryUntil uint64
	calmSince  uint64 // is a while after the last sample that came too late
	lateAt     uint64 // the poll that last ended a calm
	sampledAt  uint64 // the time of the walk in progress
	// standsStill says that the process is now as it was then.
	standsStill bool
}

// findCollections finds nothing until the JVM has made its heap.
func (r *reader) findCollections(javaHeap, count field) {
	if heap := r.mem.get(0, javaHeap); heap != 0 && count.size != 0 {
		r.collections = counterAt(field{offset: heap + count.offset, size: count.size})
	}
}

// Watch implements vm.Watcher.
func (r *reader) Watch() {
	now, frees := clock.Now(), r.classFrees.value
	r.ended = !r.collections.poll(&r.mem) || !r.classFrees.poll(&r.mem) || !r.codeSweeps.poll(&r.mem) || !r.redefinitions.poll(&r.mem)
	if r.ended {
		return
	}
	r.polledAt = now
	r.findContinuations()
	if r.classFrees.value != frees && now < r.hurryUntil {
		r.keepHurrying()
	}
}

// hurry has samples walked sooner for a while, since one has come too late. Haste is dear, and any JVM
// frees something now and then, so it is brief unless that happens again.
func (w *watch) hurry() {
	switch {
	case w.isCalm():
		w.hurryUntil = w.polledAt + firstHurryFor
		w.lateAt = w.polledAt
		w.calmSince = w.polledAt + hurryFor
	case w.sampledAt > w.lateAt+uint64(usualDelay):
		w.keepHurrying()
	}
}

func (w *watch) keepHurrying() {
	w.hurryUntil = w.polledAt + hurryFor
	w.calmSince = w.hurryUntil
}

func (w *watch) isCalm() bool { return w.polledAt >= w.calmSince }

// MaxDelay implements vm.Follower. Small batches cost half as much again, so they grow while all goes well.
func (r *reader) MaxDelay() time.Duration {
	switch {
	case r.ended: // nothing more can be read
		return math.MaxInt64
	case r.polledAt < r.hurryUntil:
		return hurriedDelay
	case !r.countsFrees(): // then any collection comes too soon
		return usualDelay
	}
	// One batch that comes too late spoils a fiftieth of the samples at most.
	calm := time.Duration(r.polledAt - min(r.calmSince, r.polledAt))
	return max(usualDelay, calm/50)
}

// IsRestless implements vm.Watcher. A sample that follows a change unseen counts as having come before it.
func (r *reader) IsRestless() bool { return r.polledAt < r.hurryUntil || !r.countsFrees() }

func (w *watch) countsFrees() bool { return w.classFrees.found && w.codeSweeps.found }

// classesKeptSince returns a time such that no class that has been on a stack since is gone, or redefined.
func (w *watch) classesKeptSince() uint64 {
	switch {
	case !w.classFrees.found:
		return w.collections.since
	case w.collections.value == 0: // not every collector counts
		return max(w.classFrees.since, w.redefinitions.since)
	}
	return max(min(w.classFrees.since, w.collections.since), w.redefinitions.since)
}

// codeKeptSince is the same for compiled code.
func (w *watch) codeKeptSince() uint64 {
	switch {
	case !w.codeSweeps.found:
		return w.collections.since
	case w.hasSweeper: // it needs two passes to free code that has run, or one after a collection
		return min(w.codeSweeps.since, max(w.codeSweeps.withinOneSince, w.collections.since))
	}
	return w.codeSweeps.withinOneSince // a marking must both begin and end
}

// confirmClasses and confirmCode follow a read. They poll no more than it takes to give those times anew.
func (r *reader) confirmClasses() (keptSince uint64) {
	r.ended = !r.classFrees.poll(&r.mem) || !r.redefinitions.poll(&r.mem)
	if r.classFrees.found && r.classFrees.since <= r.sampledAt {
		return max(r.classFrees.since, r.redefinitions.since)
	}
	r.ended = r.ended || !r.collections.poll(&r.mem)
	return r.classesKeptSince()
}

func (r *reader) confirmCode() (keptSince uint64) {
	r.ended = !r.codeSweeps.poll(&r.mem)
	if r.codeSweeps.found && r.codeSweeps.since <= r.sampledAt {
		return r.codeSweeps.since
	}
	r.ended = r.ended || !r.collections.poll(&r.mem)
	return r.codeKeptSince()
}

// keepsMethods reports whether methods are freed only with their class.
func (w *watch) keepsMethods() bool { return w.redefinitions.found && w.redefinitions.since == 0 }

// keptSinceSample takes one of those times.
func (w *watch) keptSinceSample(keptSince uint64) bool {
	return w.standsStill || !w.ended && keptSince <= w.sampledAt
}

// A sighting says that an object was at its address for any sample from one time to another.
type sighting struct {
	from, until uint64
	// alive says that it was still in use at until. Freed memory can look the same for long.
	alive bool
}

// sight returns the sighting of an object that the sample uses, and that has just been read.
func (w *watch) sight(keptSince uint64) sighting {
	return sighting{from: min(keptSince, w.sampledAt), until: w.polledAt, alive: true}
}

// renew is for an object that has been found again, and that no other can be taken for.
func (w *watch) renew(s *sighting, keptSince uint64) {
	s.until, s.alive = w.polledAt, w.keptSinceSample(keptSince)
}

// covers reports whether the object was there at the sample, if frees counts the freeing of its kind.
func (w *watch) covers(s *sighting, frees *counter) bool {
	switch {
	case w.sampledAt < s.from:
		return false
	case w.sampledAt <= s.until:
		return true
	case !s.alive || frees.found && frees.since > s.until:
		return false
	case w.ended: // the last moments of a process can only be presumed to be like those before
		return w.sampledAt <= w.polledAt+2*uint64(usualDelay) && w.isCalm()
	case frees.found && w.keepsMethods():
		return w.sampledAt < s.until+rereadCountedAfter
	}
	return w.collections.since <= s.until && w.sampledAt < s.until+rereadAfter
}
