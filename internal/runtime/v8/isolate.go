package v8

import (
	"time"

	"github.com/truestack-dev/truestack/internal/codemap"
)

// An isolate is what has been learned of the heap that one thread runs in. Nothing is shared between
// threads: a worker's heap takes the addresses of the last, and counts its collections and its scripts
// from the same start.
type isolate struct {
	thread int // 0 where all threads stand still together
	// latest is nil until an epoch has been seen.
	latest *epoch
	// beganAt is when it was first seen, and lastLength how long the one before it lasted.
	beganAt, lastLength uint64
	// lastedTo is the latest batch in which it was still going on.
	lastedTo uint64
	hasEnded bool
	// hasLeftCollector says that a sample has shown the end of the collection with which it began.
	hasLeftCollector bool
	// unwatched is the heap's counter if a sample has had no epoch since that was last read, or else 0.
	unwatched uint64
	usedAt    uint64
	novelty   novelty

	codes     codemap.Map[*compiled]
	functions map[uint64]*function // by bytecode
	suspended map[uint64]*function // by SharedFunctionInfo
	wasm      *wasmCodes           // nil until some is asked for
	sources   map[sourceKey]*source
	scripts   map[scriptKey]*script
	// codeMappings are the starts of the mappings in which the heap has had code.
	codeMappings map[uint64]bool
	// foreignUntil has the pages of another maker's code, and when to search each again.
	foreignUntil map[uint64]uint64
}

func newIsolate(thread int) *isolate {
	i := &isolate{thread: thread, novelty: newNovelty()}
	i.forget()
	return i
}

func (i *isolate) forget() {
	i.codes = codemap.Map[*compiled]{}
	i.functions = map[uint64]*function{}
	i.suspended = map[uint64]*function{}
	i.wasm = nil
	i.sources = map[sourceKey]*source{}
	i.scripts = map[scriptKey]*script{}
	i.codeMappings = map[uint64]bool{}
	i.foreignUntil = map[uint64]uint64{}
}

// enterIsolate makes a thread's the one that is read.
func (r *reader) enterIsolate(thread int) {
	if r.isolate == nil || r.thread != thread {
		r.isolate = r.isolates[thread]
	}
	if r.isolate == nil {
		r.isolate = newIsolate(thread)
		r.isolates[thread] = r.isolate
	}
	r.usedAt = r.sampledAt
}

// stillRuns reports whether an isolate's thread is there, so that no other heap can have taken its place.
func (r *reader) stillRuns(i *isolate) bool {
	return i.thread == 0 || i.thread == r.target.PID || r.target.HasThread(i.thread)
}

// dropEndedIsolates keeps each for long enough that its short life still hastens the reading of the next.
func (r *reader) dropEndedIsolates() {
	const kept = uint64(2 * time.Second)
	if r.readAt < r.sweptAt+uint64(time.Second) {
		return
	}
	r.sweptAt = r.readAt
	for thread, i := range r.isolates {
		if i.usedAt+kept < r.sampledAt && !r.stillRuns(i) {
			delete(r.isolates, thread)
		}
	}
	r.isolate = nil
}
