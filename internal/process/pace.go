package process

import (
	"time"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// A Pace says how soon runtimes need their processes to be read.
type Pace struct {
	AfterSample   time.Duration
	WithoutSample time.Duration
}

// IsFollowed reports whether any runtime of the process has a say in the pace.
func (s *Space) IsFollowed() bool { return len(s.runtimes.followers) > 0 }

// Watch lets the runtimes look at the process, as [vm.Watcher] says. It returns the pace, quickened to theirs.
func (s *Space) Watch(pace Pace) Pace {
	for _, follower := range s.runtimes.followers {
		watcher, isWatcher := follower.(vm.Watcher)
		if isWatcher {
			watcher.Watch()
		}
		delay := follower.MaxDelay()
		pace.AfterSample = min(pace.AfterSample, delay)
		if isWatcher && watcher.IsRestless() {
			pace.WithoutSample = min(pace.WithoutSample, delay)
		}
	}
	return pace
}
