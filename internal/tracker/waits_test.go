package tracker

import (
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/wait"
)

func (s *scene) leave(at uint64, times int64) {
	sample := sampleOf(at, mainOf(1))
	sample.Leaving, sample.Value = true, times
	s.Sample(sample)
}

func (s *scene) wait(from, to uint64, preempted bool) {
	s.SwitchOut(from, mainOf(1), preempted)
	s.SwitchIn(to, mainOf(1))
}

func TestWaitsArePairedWithTheirStacks(t *testing.T) {
	const end = 1000
	for name, test := range map[string]struct {
		play             func(s *scene)
		countsPreemption bool
		waited           int64
		lost             uint64
	}{
		"in order":              {play: func(s *scene) { s.leave(20, 1); s.wait(21, 51, false) }, waited: 30},
		"the wait comes first":  {play: func(s *scene) { s.wait(21, 51, false); s.leave(20, 1) }, waited: 30},
		"one in three":          {play: func(s *scene) { s.wait(11, 19, false); s.leave(20, 3); s.wait(21, 51, false); s.wait(60, 99, false) }, waited: 90},
		"preempted":             {play: func(s *scene) { s.leave(20, 1); s.wait(21, 51, true) }},
		"preempted, and counts": {play: func(s *scene) { s.leave(20, 1); s.wait(21, 51, true) }, countsPreemption: true, waited: 30},
		"it never ends":         {play: func(s *scene) { s.leave(20, 1); s.SwitchOut(100, mainOf(1), false) }, waited: end - 100},
		"the thread exits":      {play: func(s *scene) { s.leave(20, 1); s.SwitchOut(21, mainOf(1), false); s.Exit(22, mainOf(1)) }},
		"its end is lost": {
			play: func(s *scene) {
				s.leave(20, 1)
				s.SwitchOut(21, mainOf(1), false)
				s.leave(60, 1)
				s.wait(61, 66, false)
			}, waited: 5, lost: 1,
		},
		"asleep from the start": {play: func(s *scene) { s.Asleep(sampleOf(40, mainOf(1)), 15, wait.Other); s.SwitchIn(50, mainOf(1)) }, waited: 35},
		"only thought asleep": {play: func(s *scene) {
			s.Asleep(sampleOf(40, mainOf(1)), 15, wait.Other)
			s.leave(60, 1)
			s.wait(61, 66, false)
		}, waited: 5},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, Options{CountsPreemption: test.countsPreemption})
			s.exec(10, 1, "app")
			test.play(s)
			if lost := s.EndWaits(end); lost != test.lost || s.Running() != 0 {
				t.Errorf("%d waits are lost, and %v count as running", lost, s.Running())
			}
			want := map[string]int64{}
			if test.waited != 0 {
				want["1 app [app]"] = test.waited
			}
			s.want(want)
		})
	}
}

func TestTurnsOfAWaitKeepTheirTimes(t *testing.T) {
	first, second := profile.StackID{Leaf: 1}, profile.StackID{Leaf: 2}
	d := departure{time: 100}
	d.endTurn(110, first)
	d.endTurn(130, second)
	d.endTurn(160, first)
	d.endTurn(200, first)
	if want := []turn{{first, 10}, {second, 20}, {first, 70}}; !slices.Equal(d.turns, want) {
		t.Errorf("got %v, want %v", d.turns, want)
	}

	for at := uint64(200); at < 2000; at += 2 {
		d.endTurn(at+1, second)
		d.endTurn(at+2, first)
	}
	lengths := map[profile.StackID]uint64{}
	for _, each := range d.turns {
		lengths[each.waker] += each.length
	}
	if len(d.turns) > 100 || lengths[first] != 980 || lengths[second] != 920 {
		t.Errorf("a starved waiter has %d turns, which last %v", len(d.turns), lengths)
	}
}
