//go:build linux

package record

import (
	"time"

	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/profile"
)

// checkStartTime allows for a time namespace too. The first sample then has to stand for the start.
func checkStartTime(p *profile.Profile) {
	const slack = time.Second
	if len(p.Timeline) == 0 {
		return
	}
	first := p.Ticks()[0].Time
	if since := time.Duration(first - p.StartTime); since < -slack || since > p.Duration+slack {
		p.StartTime = first
	}
}

// wallTime converts a recent time on the kernel's monotonic clock.
func wallTime(monotonic uint64) time.Time {
	// A time namespace shifts our reading of that clock, so an unlikely age is not believed.
	age := time.Duration(clock.Now() - monotonic)
	if age < 0 || age > 10*time.Second {
		age = 0
	}
	return time.Now().Add(-age)
}
