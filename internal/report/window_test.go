package report

import (
	"math"
	"testing"
	"time"
)

func TestTimesOfDayFindTheirDay(t *testing.T) {
	zone := time.FixedZone("", 2*3600)
	first := time.Date(2026, 3, 1, 23, 50, 0, 0, zone)
	const open = time.Duration(math.MaxInt64)
	for _, c := range []struct {
		from, to         string
		length           time.Duration
		wantFrom, wantTo time.Duration
	}{
		{"1.5", "2m", time.Hour, 1500 * time.Millisecond, 2 * time.Minute},
		{"23:55+02:00", "00:05:30.5+02:00", time.Hour, 5 * time.Minute, 15*time.Minute + 30500*time.Millisecond},
		{"22:00Z", "", time.Hour, 10 * time.Minute, open},
		{"23:40+02:00", "23:51+02:00", time.Hour, 0, time.Minute},
		{"23:56+02:00", "17:00+02:00", time.Hour, 6 * time.Minute, 6 * time.Minute},
		{"20:00+02:00", "", 22 * time.Hour, 20*time.Hour + 10*time.Minute, open},
		{"2026-03-03 00:00+02:00", "00:01+02:00", 48 * time.Hour, 24*time.Hour + 10*time.Minute, 24*time.Hour + 11*time.Minute},
	} {
		var w Window
		w.From, _ = ParseMoment(c.from)
		w.To, _ = ParseMoment(c.to)
		s, err := w.place(0, first, first.Add(c.length))
		if from, to := time.Duration(s.from), time.Duration(min(s.to, math.MaxInt64)); err != nil || from != c.wantFrom || to != c.wantTo {
			t.Errorf("%q to %q is %v to %v (%v), want %v to %v", c.from, c.to, from, to, err, c.wantFrom, c.wantTo)
		}
	}
}
