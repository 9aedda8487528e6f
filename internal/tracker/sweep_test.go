package tracker

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/process"
)

type emptyHost struct {
	Host
	modules *process.Modules
}

func (h emptyHost) NewSpace(int) *process.Space { return h.modules.NewSpace(0, nil) }

func TestIdleProcessIsDroppedUnlessKept(t *testing.T) {
	const idle, busy = 1, 2
	for _, keep := range []bool{false, true} {
		tracker := New(Options{Host: emptyHost{modules: process.NewModules(cpus.Native(), process.Options{})}, CPU: cpus.Native().Layout()})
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
