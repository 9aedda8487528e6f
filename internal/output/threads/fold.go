package threads

import "slices"

// A run is some frames that follow themselves, such as a recursion. Frames that do not repeat are
// runs of one frame, once.
type run struct {
	start, period, times int
}

const (
	longestPeriod = 256 // bounds the work for each frame
	fewestRepeats = 3
	fewestHidden  = 4 // a fold must save more lines than it takes
)

// fold splits a stack, in which equal frames have equal numbers, into runs that cover it in order.
//
// A period that is tried and not taken matches for at most a few times its own length, or for less
// than the run that is taken, so the time is linear in the depth.
func fold(frames []int32) []run {
	// next[i] is the next frame equal to frame i, so only periods that can match are tried.
	next := make([]int, len(frames))
	nearest := map[int32]int{}
	for i, frame := range slices.Backward(frames) {
		next[i], nearest[frame] = nearest[frame], i
	}
	var runs []run
	for start := 0; start < len(frames); {
		best := run{start, 1, 1}
		for again := next[start]; again != 0 && again-start <= longestPeriod; again = next[again] {
			period := again - start
			if best.times > 1 && period%best.period == 0 && period < best.length() {
				continue // it stops matching where the best run does
			}
			end := again
			for end < len(frames) && frames[end] == frames[end-period] {
				end++
			}
			r := run{start, period, (end - start) / period}
			if r.times >= fewestRepeats && r.length()-period >= fewestHidden && r.length() > best.length() {
				best = r
			}
		}
		runs = append(runs, best)
		start += best.length()
	}
	return runs
}

func (r run) length() int { return r.period * r.times }
