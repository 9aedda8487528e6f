package codemap_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/codemap"
)

// A cell is what one address holds in the model: which code, and which of that code's own addresses.
type cell struct {
	code int
	own  uint64
}

// The model is an array of cells, copied for every moment.
func TestAgreesWithAnArrayAtEveryTime(t *testing.T) {
	const size, changes = 2000, 1500
	random := rand.New(rand.NewPCG(1, 1))
	var m codemap.Map[int]
	states := [][]cell{make([]cell, size)}
	for time := uint64(1); time <= changes; time++ {
		cells := slices.Clone(states[time-1])
		length := 1 + random.Uint64N(4)
		if random.IntN(60) == 0 {
			length = random.Uint64N(200)
		}
		start := random.Uint64N(size - 200)
		switch action := random.IntN(10); {
		case action < 7:
			m.Add(codemap.Range[int]{Start: start, End: start + length, Bias: start - 7, Code: int(time)}, time)
			for i := range length {
				cells[start+i] = cell{int(time), 7 + i}
			}
		case action == 7:
			m.Remove(start, start+length, time)
			clear(cells[start : start+length])
		default:
			r, found := m.Lookup(start, codemap.Now)
			to := random.Uint64N(size - 200)
			if moved := m.Move(start, to, time); moved != (found && r.Start == start) {
				t.Fatalf("at time %d, Move(%d) = %v with %+v there", time, start, moved, r)
			} else if moved {
				clear(cells[r.Start:r.End])
				copy(cells[to:], states[time-1][r.Start:r.End])
			}
		}
		states = append(states, cells)
	}
	check := func(time uint64) {
		for addr, want := range states[time] {
			var got cell
			if r, ok := m.Lookup(uint64(addr), time); ok {
				got = cell{r.Code, uint64(addr) - r.Bias}
			}
			if got != want {
				t.Fatalf("address %d at time %d holds %v, want %v", addr, time, got, want)
			}
		}
	}
	for time := uint64(0); time <= changes; time += 25 {
		check(time)
	}
	m.Forget(1000)
	check(1000)
	check(changes)
	live := slices.Collect(m.All())
	if !slices.IsSortedFunc(live, func(a, b codemap.Range[int]) int { return int(a.Start) - int(b.End) }) || len(live) < 300 {
		t.Errorf("the %d present ranges are too few to fill several blocks, or out of order", len(live))
	}
	within := slices.DeleteFunc(live, func(r codemap.Range[int]) bool { return r.End <= 300 || r.Start >= 1500 })
	if got := m.Overlapping(300, 1500); !slices.Equal(got, within) {
		t.Errorf("%d ranges overlap a span, want %d", len(got), len(within))
	}
}

func TestForgetFreesOnlyThePast(t *testing.T) {
	var m codemap.Map[string]
	for time, code := range []string{"first", "second", "third"} {
		m.Add(codemap.Range[string]{Start: 10, End: 20, Code: code}, uint64(10*time))
	}
	m.Forget(15)
	for time, want := range map[uint64]string{5: "", 15: "second", 25: "third"} {
		if got, _ := m.Lookup(10, time); got.Code != want {
			t.Errorf("at time %d got %q, want %q", time, got.Code, want)
		}
	}
}
