package v8

import (
	"time"

	"github.com/truestack-dev/truestack/internal/clock"
)

// Bounds on how long a sample waits for its walk.
const (
	shortestDelay = time.Millisecond
	longestDelay  = 100 * time.Millisecond
	unprovenDelay = 20 * time.Millisecond // while a thread runs whose heap has shown no epoch
)

// novelty follows the share of an isolate's samples that hold something that has not been read before.
// Only those lose a name if their epoch ends before their walk.
type novelty struct {
	share             float64
	sampleAt, novelAt uint64 // the latest that were counted
}

// The share follows about this many samples.
const noveltyMemory = 500

func newNovelty() novelty { return novelty{share: 1} }

func (n *novelty) noteSample(at uint64) {
	if at != n.sampleAt {
		n.sampleAt = at
		n.share -= n.share / noveltyMemory
	}
}

func (n *novelty) noteNovel(at uint64) {
	if at != n.novelAt {
		n.novelAt = at
		n.share += 1.0 / noveltyMemory
	}
}

// delayAt returns the wait at which an isolate is expected to lose a name in few enough samples.
func (i *isolate) delayAt(now uint64) time.Duration {
	const acceptedLoss, leastNovelty, mostNovelty = 0.003, 0.03, 0.3
	age := now - min(now, i.beganAt)
	length := float64(max(age, i.lastLength))
	return time.Duration(length * acceptedLoss / min(max(i.novelty.share, leastNovelty), mostNovelty))
}

// MaxDelay implements vm.Follower. Long batches are cheap, and short ones keep the names of short epochs.
func (r *reader) MaxDelay() time.Duration {
	now := clock.Now()
	if now < r.churnsUntil {
		return shortestDelay
	}
	delay := longestDelay
	for _, i := range r.isolates {
		if i.latest != nil {
			delay = min(delay, i.delayAt(now))
		} else if now < i.usedAt+uint64(time.Second) {
			delay = min(delay, unprovenDelay)
		}
	}
	return max(delay, shortestDelay)
}
