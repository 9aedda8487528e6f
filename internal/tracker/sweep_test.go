package tracker

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/capture"
)

func TestIdleProcessIsDroppedUnlessKept(t *testing.T) {
	const idle, busy = 1, 2
	for _, keep := range []bool{false, true} {
		tracker := newScene(t, Options{})
		if keep {
			tracker.KeepIdle()
		}
		tracker.Rename(capture.Thread{PID: idle, TID: idle}, "idle")
		tracker.Exit(2*idleLimit, capture.Thread{PID: busy, TID: busy})
		tracker.MarkHeld()
		if got := tracker.Follows(idle); got != keep {
			t.Errorf("kept is %v, and followed is %v", keep, got)
		}
	}
}
