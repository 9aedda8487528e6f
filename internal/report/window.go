package report

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/profile"
)

// A Window is a part of a recording. A nil side is open.
type Window struct{ From, To Moment }

// A Moment is a place in a recording, as a person gives it.
type Moment interface {
	// since returns how long after the first sample it is. It takes the times of day of that sample and of the
	// last, which are zero if they are not known.
	since(first, last time.Time) (time.Duration, error)
}

type (
	elapsed   time.Duration
	timeOfDay struct{ clock time.Time } // its date means nothing
	instant   time.Time
)

var errNoTimeOfDay = errors.New("it does not say at what time of day it was recorded, so --from and --to must count from its first sample, as in 1.5s")

func (e elapsed) since(_, _ time.Time) (time.Duration, error) { return time.Duration(e), nil }

func (i instant) since(first, _ time.Time) (time.Duration, error) {
	if first.IsZero() {
		return 0, errNoTimeOfDay
	}
	return time.Time(i).Sub(first), nil
}

// since takes the first day on which the time is within the recording, or else nearest to it.
func (t timeOfDay) since(first, last time.Time) (time.Duration, error) {
	if first.IsZero() {
		return 0, errNoTimeOfDay
	}
	next := t.after(first)
	previous := next.AddDate(0, 0, -1)
	if first.Sub(previous) < next.Sub(last) {
		return previous.Sub(first), nil
	}
	return next.Sub(first), nil
}

func (t timeOfDay) after(earliest time.Time) time.Time {
	year, month, day := earliest.In(t.clock.Location()).Date()
	next := time.Date(year, month, day, t.clock.Hour(), t.clock.Minute(), t.clock.Second(), t.clock.Nanosecond(), t.clock.Location())
	if next.Before(earliest) {
		return next.AddDate(0, 0, 1)
	}
	return next
}

// ParseMoment reads a duration, a bare number of seconds, or a time of day with or without a date and a zone.
func ParseMoment(text string) (Moment, error) {
	text = strings.TrimSpace(text)
	for _, layout := range []string{"15:04", "15:04:05", "15:04Z07:00", "15:04:05Z07:00"} {
		spelled := strings.Replace(strings.ToUpper(text), " ", "T", 1)
		if clock, err := time.ParseInLocation(layout, spelled, time.Local); err == nil {
			return timeOfDay{clock}, nil
		}
		if at, err := time.ParseInLocation("2006-01-02T"+layout, spelled, time.Local); err == nil {
			return instant(at), nil
		}
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	since, err := time.ParseDuration(text)
	if err != nil {
		return nil, errors.New("write it as 1.5s, 14:03, 14:03:07.250 or 2026-03-01T14:03")
	}
	return elapsed(since), nil
}

// IsSet reports whether the window needs sample times.
func (w *Window) IsSet() bool { return w.From != nil || w.To != nil }

// Check refuses a window that no recording can have a sample in. It opens the sides that are 0.
func (w *Window) Check() error {
	from, _ := w.From.(elapsed)
	to, _ := w.To.(elapsed)
	if from < 0 || to < 0 || to > 0 && to <= from {
		return errors.New("--from must not be negative, and --to must be later")
	}
	if w.From == elapsed(0) {
		w.From = nil
	}
	if w.To == elapsed(0) {
		w.To = nil
	}
	return nil
}

// A span is a window on the clock of the samples, with the time of the first of them.
type span struct{ first, from, to uint64 }

func (w *Window) place(firstTime uint64, first, last time.Time) (span, error) {
	s := span{first: firstTime, from: firstTime, to: math.MaxUint64}
	var from time.Duration
	var err error
	if w.From != nil {
		from, err = w.From.since(first, last)
		if err != nil {
			return span{}, err
		}
		s.from += uint64(max(from, 0))
	}
	if w.To == nil {
		return s, nil
	}
	to, err := w.To.since(first, last)
	if err != nil {
		return span{}, err
	}
	if clock, isTimeOfDay := w.To.(timeOfDay); isTimeOfDay && from > 0 { // it may be on a later day
		start := first.Add(from).In(clock.clock.Location())
		end := clock.after(start)
		const likelyMistake = 12 * time.Hour
		if end.Day() != start.Day() && end.Sub(start) > likelyMistake && end.After(last) {
			end = start
		}
		to = end.Sub(first)
	}
	s.to = firstTime + uint64(max(to, 0))
	return s, nil
}

// cut drops the samples outside the window.
func (w *Window) cut(p *profile.Profile) error {
	if !w.IsSet() {
		return nil
	}
	if p.Event == profile.Heap {
		return errors.New("it has no sample times: a heap profile shows what was live at its end")
	}
	if !p.HasTimes() {
		return errors.New("it has no sample times; --from and --to need perf.data, .jsonl, or a .pb.gz of this truestack's")
	}
	firstTime, lastTime := p.Extent()
	var first, last time.Time
	if !p.Start.IsZero() {
		first = p.WallTime(firstTime)
		last = p.WallTime(lastTime)
	}
	s, err := w.place(firstTime, first, last)
	if err != nil {
		return err
	}
	p.KeepWindow(s.from, s.to)
	if len(p.Samples) == 0 {
		return emptyWindow(first, time.Duration(lastTime-firstTime))
	}
	return nil
}

func emptyWindow(first time.Time, length time.Duration) error {
	extent := fmt.Sprintf("its samples span %v", length.Round(time.Millisecond))
	if !first.IsZero() {
		extent += " from " + first.Local().Format("2006-01-02 15:04:05.000 MST")
	}
	return fmt.Errorf("no sample is between --from and --to, which count from the first sample; %s", extent)
}
