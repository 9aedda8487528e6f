package findings

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/dump"
	"github.com/truestack-dev/truestack/internal/process/objfile"
)

// Owners dumps a process that never deadlocks, and returns how many of its threads wait for a lock with a known owner.
func Owners(t testing.TB, pid int) (owners int) {
	t.Helper()
	p, err := dump.Process(pid, dump.Options{Modules: objfile.Options{NoSymbols: true}})
	if err != nil {
		t.Fatal(err)
	}
	if len(p.Deadlocks) > 0 {
		t.Fatalf("a dump has the deadlocks %v", p.Deadlocks)
	}
	for _, thread := range p.Threads {
		if lock := thread.WaitsFor; lock != nil && lock.Kind != "join" && lock.Owner != 0 {
			owners++
		}
	}
	return owners
}
