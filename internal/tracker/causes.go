package tracker

import (
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/profile/wait"
)

// firstCause returns what a system call's arguments tell. [wait.Explain] tells the rest from names.
func (p *target) firstCause(awaited capture.Awaited) wait.Cause {
	switch awaited.Kind {
	case capture.AwaitedFutex:
		// In a stripped C library, pthread_join leaves no frame with a name.
		if awaited.SharedValue > firstThreadID && p.threads[int(awaited.SharedValue)] != nil {
			return wait.Child
		}
		return wait.Lock
	case capture.AwaitedTime:
		return wait.Sleep
	case capture.AwaitedPipe:
		return wait.Pipe
	case capture.AwaitedSocket:
		return wait.Network
	}
	return wait.Other
}

// firstThreadID is above the states of a lock, which in a container are IDs of threads too.
const firstThreadID = 3

type causedLabels struct {
	labels.Set
	cause wait.Cause
}

// withCause spares most waits the making of a set.
func (t *Tracker) withCause(set labels.Set, cause wait.Cause) labels.Set {
	key := causedLabels{set, cause}
	caused, ok := t.caused[key]
	if !ok {
		caused = set.With(labels.Pair{Key: wait.Label, Value: string(cause)})
		t.caused[key] = caused
	}
	return caused
}

// clearOfCause gives another key to a program's own label that would be taken for a cause.
func clearOfCause(set labels.Set) labels.Set {
	if _, clashes := set.Get(wait.Label); !clashes {
		return set
	}
	var pairs []labels.Pair
	for key, value := range set.All() {
		if key == wait.Label {
			key = "label." + key
		}
		pairs = append(pairs, labels.Pair{Key: key, Value: value})
	}
	return labels.Of(pairs)
}
