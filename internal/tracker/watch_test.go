package tracker

import (
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
)

// Generated code attaches the runtime of all JITs, which wants a young process to be read soon after each sample.
func TestOnlyLiveRuntimesSetThePace(t *testing.T) {
	const pid, usual = 1, time.Minute
	s := newScene(t, Options{Delay: usual})
	for name, end := range map[string]func(){
		"an exec":     func() { s.exec(40, pid, "native") },
		"a drop":      func() { s.Drop(pid, 40) },
		"a reused ID": func() { s.Fork(40, mainOf(2), mainOf(pid)) },
	} {
		s.exec(40, pid, "native")
		s.sample(40, mainOf(pid))
		if pace := s.WatchRuntimes(); pace.AfterSample != usual {
			t.Fatalf("native code has the pace %+v", pace)
		}
		s.Map(40, mainOf(pid), capture.Mapping{Start: 0x10000, End: 0x11000, Executable: true})
		if pace := s.WatchRuntimes(); pace.AfterSample >= time.Second || pace.WithoutSample != usual {
			t.Errorf("a JIT has the pace %+v", pace)
		}
		end()
		if len(s.watch.followed) > 0 || !s.hasEndedRuntimes {
			t.Errorf("after %s, %d processes are followed, and rules are to be forgotten: %t", name, len(s.watch.followed), s.hasEndedRuntimes)
		}
		s.ForgetEndedRuntimes()
	}
}
