//go:build linux

package agent

import (
	"maps"
	"slices"
	"time"
)

const (
	// After this many failures of the oldest file, every other try goes to another.
	failuresBeforeDoubt = 2
	// A file that fails while others are accepted gets a strike, and rests four times as long after each.
	firstRest  = 8 * time.Second
	maxStrikes = 5
)

// A queue chooses the next file to push. That is the oldest, unless the store seems to object to that one.
type queue struct {
	troubles   map[string]trouble // by path
	lastFailed string             // the path of the latest try, if it failed
	accepted   int                // requests that the store has taken
}

type trouble struct {
	failures, strikes int
	accepted          int // the queue's count at the latest failure
	restsUntil        time.Time
	spoiled           bool // as in its interval
}

// keepOnly forgets the files that have gone.
func (q *queue) keepOnly(files []file) {
	maps.DeleteFunc(q.troubles, func(path string, _ trouble) bool {
		return !slices.ContainsFunc(files, func(f file) bool { return f.path == path })
	})
}

// next takes files that are oldest first, and returns the index of one, or -1 if none is due.
func (q *queue) next(files []file, now time.Time) int {
	isDue := func(f file) bool { return !now.Before(q.troubles[f.path].restsUntil) }
	chosen := slices.IndexFunc(files, isDue)
	if chosen < 0 || files[chosen].path != q.lastFailed || q.troubles[q.lastFailed].failures < failuresBeforeDoubt {
		return chosen
	}
	// The newest is the least likely to share the cause, such as an age or a burst of load.
	for i := len(files) - 1; i > chosen; i-- {
		if isDue(files[i]) {
			return i
		}
	}
	return chosen
}

func (q *queue) noteAccepted() {
	q.accepted++
	q.lastFailed = ""
}

// noteProgress gives a file that has become shorter a fresh start.
func (q *queue) noteProgress(path string, spoiled bool) { q.troubles[path] = trouble{spoiled: spoiled} }

// noteFailure returns the file's trouble, and whether this failure was a strike.
func (q *queue) noteFailure(path string, now time.Time) (t trouble, struck bool) {
	t = q.troubles[path]
	struck = t.failures >= failuresBeforeDoubt && t.accepted != q.accepted
	if struck {
		t.restsUntil = now.Add(firstRest << (2 * t.strikes))
		t.strikes++
	}
	t.failures++
	t.accepted = q.accepted
	q.troubles[path], q.lastFailed = t, path
	return t, struck
}
