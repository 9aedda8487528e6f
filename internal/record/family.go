//go:build linux

package record

import (
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/tracker"
)

// familyOnly passes over the changes of processes that the tracker does not follow.
type familyOnly struct {
	capture.Handler
	tracker *tracker.Tracker
}

func (f familyOnly) Map(at uint64, thread capture.Thread, mapping capture.Mapping) {
	if f.tracker.Follows(thread.PID) {
		f.Handler.Map(at, thread, mapping)
	}
}

func (f familyOnly) Fork(at uint64, parent, child capture.Thread) {
	if f.tracker.Follows(parent.PID) {
		f.Handler.Fork(at, parent, child)
	} else if f.tracker.Follows(child.PID) {
		f.tracker.Drop(child.PID, at)
	}
}

func (f familyOnly) Exec(at uint64, thread capture.Thread) {
	if f.tracker.Follows(thread.PID) {
		f.Handler.Exec(at, thread)
	}
}

func (f familyOnly) Rename(thread capture.Thread, name string) {
	if f.tracker.Follows(thread.PID) {
		f.Handler.Rename(thread, name)
	}
}

func (f familyOnly) Exit(at uint64, thread capture.Thread) {
	if f.tracker.Follows(thread.PID) {
		f.Handler.Exit(at, thread)
	}
}

func (f familyOnly) SwitchOut(at uint64, thread capture.Thread, preempted bool) {
	if f.tracker.Follows(thread.PID) {
		f.Handler.SwitchOut(at, thread, preempted)
	}
}
