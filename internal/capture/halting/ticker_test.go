//go:build linux

package halting

import "testing"

func TestThreadWaitsForALaterTickIfAllWorkersAreBusy(t *testing.T) {
	all := ticker{Sampler: &Sampler{}}
	all.workers.Store(maxWorkers)
	var waiting thread
	all.dispatch(&waiting)
	if all.workers.Load() != maxWorkers || waiting.busy.Load() {
		t.Errorf("there are %d workers, and the thread is taken: %v", all.workers.Load(), waiting.busy.Load())
	}
}
