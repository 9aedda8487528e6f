package v8

import "time"

// A sample has no epoch if it has no copy of the count, and the heap has been collected since the count
// was last read. There is no copy under --capture perf, in a process's first moments, or where native
// code has broken the chain of frame pointers. An object that was seen before and after such a sample
// still counts. One that is first seen after it counts only if the count has never been read, as in the first
// moments of a recording, and then needs the frame's JSFunction as a witness.

const (
	// A program that has replaced an object this soon after its use can do so between a sample and its walk.
	quickReuse = uint64(200 * time.Millisecond)
	churnsFor  = uint64(2 * time.Second)
)

// noteReplaced is told of an object whose address another has taken.
func (r *reader) noteReplaced(old *sighting) {
	if !r.hasEpoch && r.sampledAt < old.checkedAt+quickReuse {
		r.churnsUntil = r.readAt + churnsFor
	}
}

// mayRepeat reports whether all the addresses of a function may have been another's a moment earlier.
// That is likely of evaluated code even before it has been seen to happen.
func (r *reader) mayRepeat(s *source) bool {
	return r.sampledAt < r.churnsUntil || s.script.isEvaluated
}

// witnesses reports whether a frame's JSFunction, read late, bears out a function that is not proven.
// A JSFunction that has moved leaves its old copy behind for a while, so its type is not asked for.
func (r *reader) witnesses(closure, shared uint64, s *source) bool {
	if r.latest != nil || r.sampledAt+quickReuse < r.readAt {
		return false
	}
	return !r.mayRepeat(s) && r.field(closure, r.shared) == shared
}
