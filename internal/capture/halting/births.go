//go:build linux

package halting

import (
	"runtime"
	"time"

	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/procfs"
)

// births finds the processes that /proc cannot show as the target's: those whose parent has ended before
// the next tick, as a daemon's does. It needs perf events, and the sampler does without it if it must.
type births struct {
	session     perfevent.Births
	descriptors int
}

// openBirths returns nil if perf events are not allowed.
func openBirths() *births {
	session, err := perfevent.OpenBirths()
	if err != nil {
		return nil
	}
	return &births{session: session}
}

func (b *births) follow(pid int) {
	const maxDescriptors = 256
	tids, _ := procfs.Threads(pid) // it may have ended
	needed := len(tids) * b.session.DescriptorsPerThread()
	if b.descriptors+needed <= maxDescriptors {
		b.descriptors += needed
		_ = b.session.FollowProcess(pid) // most children are still found in /proc
	}
}

func (s *Sampler) watchBirths() {
	s.births.session.Watch(func(pid int, at uint64) {
		if clock.Now() < at+uint64(time.Second) { // or else its ID may be a stranger's by now
			s.FollowNew(pid)
		}
	})
}

// FollowChild calls start, which must start a process for FollowNew. The thread that does so is kept from
// becoming a worker's and ending, since a child may ask for a signal when it does.
func (s *Sampler) FollowChild(start func() error) error {
	if s.births != nil {
		return s.births.session.FollowChild(start)
	}
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		result <- start()
		<-s.stopping
		s.running.Wait()
	}()
	return <-result
}
