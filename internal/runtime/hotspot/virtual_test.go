package hotspot

import "testing"

func TestCensusEndsAtItsLimit(t *testing.T) {
	s := census{continuations: &continuations{objects: &objects{}}, seen: map[uint64]bool{8: true, 16: true}, limit: 2}
	if s.isNew(24) || len(s.seen) != 2 || !s.isCut {
		t.Errorf("it has seen %v, and knows of more: %v", s.seen, s.isCut)
	}
}
