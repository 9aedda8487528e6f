//go:build linux

package agent

import (
	"log/slog"
	"regexp"
	"time"
)

const (
	// A lasting cause warns in every interval, and is logged once in this time.
	warningPeriod   = time.Hour
	maxWarningKinds = 100
)

// figures are what differs between two warnings of one kind.
var figures = regexp.MustCompile(`[0-9][0-9.,]*(?:[µnm]?s\b)?`)

// A warningLog logs the warnings of profiles, each kind once in a while.
type warningLog struct {
	log   *slog.Logger
	since time.Time
	// seen counts each kind in this period, and earlier in the one before.
	seen, earlier map[string]int
}

func (w *warningLog) add(start time.Time, warnings []string) {
	if start.Sub(w.since) >= warningPeriod {
		w.since, w.earlier, w.seen = start, w.seen, map[string]int{}
	}
	for _, warning := range warnings {
		kind := figures.ReplaceAllString(warning, "")
		if w.seen[kind] > 0 {
			w.seen[kind]++
			w.log.Debug(warning, "start", start)
		} else if len(w.seen) < maxWarningKinds {
			w.seen[kind] = 1
			w.log.Warn(warning, "start", start, "unlogged", max(0, w.earlier[kind]-1))
		}
	}
}
