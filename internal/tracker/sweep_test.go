package tracker

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
)

type emptyHost struct {
	Host
	modules *objfile.Modules
}

func (h emptyHost) NewSpace(int) *process.Space { return process.NewSpace(h.modules, 0, nil) }

func TestIdleProcessIsDroppedUnlessKept(t *testing.T) {
	const idle, busy = 1, 2
	for _, keep := range []bool{false, true} {
		tracker := New(Options{Host: emptyHost{modules: objfile.NewModules(cpus.Native(), objfile.Options{})}, CPU: cpus.Native().Layout()})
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
