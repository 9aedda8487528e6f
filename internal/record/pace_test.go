//go:build linux

package record

import (
	"testing"
	"time"
)

func TestArrivalsFollowTheRate(t *testing.T) {
	const delay = 5 * time.Millisecond
	var a arrivals
	now, samples := time.Now(), uint64(0)
	// wakes returns how many of so many samples would each wake the reader.
	wakes := func(count int, every time.Duration) (sparse int) {
		for range count {
			now = now.Add(every)
			samples++
			if a.areRarer(delay, samples, now) {
				sparse++
			}
		}
		return sparse
	}
	if got := wakes(1000, time.Millisecond); got != 0 {
		t.Errorf("at 1,000 Hz, %d samples wake the reader", got)
	}
	if got := wakes(100, 50*time.Millisecond); got < 90 {
		t.Errorf("at 20 Hz, only %d of 100 do", got)
	}
	if got := wakes(100_000, 10*time.Microsecond); got > int(3*arrivalWindow/delay) {
		t.Errorf("in a burst, %d do", got)
	}
}
