package pprof

import (
	"bytes"
	"errors"
	"time"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/saved"
)

// Both are more than truestack writes.
const (
	maxTimesSize = 128 << 20
	maxTicks     = 2 * profile.MaxTicks // beside one for each sample
)

var errTooManyTimes = errors.New("it has over 2,097,152 times, or over 128 MiB of them")

func (c *content) readTimes(notes saved.Times, p *profile.Profile) (*saved.TimesReader, error) {
	var data bytes.Buffer
	err := c.each(func(f field, s *stream) error {
		if f.tag != saved.ProfileTimes {
			return nil
		}
		if data.Len()+s.unread > maxTimesSize {
			return errTooManyTimes
		}
		return s.copyTo(&data)
	})
	p.StartTime = notes.Start
	p.Grain = time.Duration(max(notes.Grain, 0))
	return &saved.TimesReader{Times: notes, Data: data.Bytes()}, err
}

func (b *body) addTimed(sample profile.Sample) error {
	return b.times.Read(sample, func(time uint64, part profile.Sample) error {
		if len(b.profile.Timeline) > maxTicks+b.samples {
			return errTooManyTimes
		}
		b.builder.AddAt(time, part)
		return nil
	})
}
