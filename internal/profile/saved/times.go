package saved

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/truestack-dev/truestack/internal/profile"
)

// ProfileTimes is the field of a profile that holds the samples' times. profile.proto has no such field, so other
// tools pass over it. It may repeat, and its bytes are then joined.
const ProfileTimes = 1017

// TimeStep is the unit of saved times: a tenth of the usual time between two samples.
const TimeStep = 100 * time.Microsecond

// Times are the notes that the field ProfileTimes needs. All are in nanoseconds.
type Times struct {
	First uint64 `json:"first"` // the time of the first sample, on the clock of the source
	Start uint64 `json:"start"` // the profile's time_nanos, on that clock
	Step  uint64 `json:"step"`
	Grain int64  `json:"grain,omitempty"`
}

// TicksBySample groups a profile's timeline.
type TicksBySample struct {
	ticks  []profile.Tick
	order  []int32 // indexes into ticks
	starts []int32 // by sample, into order
	latest uint64  // the first step of the sample before
}

// GroupTicks takes a profile that has times.
func GroupTicks(p *profile.Profile) *TicksBySample {
	g := &TicksBySample{ticks: p.Ticks(), order: make([]int32, len(p.Timeline)), starts: make([]int32, len(p.Samples)+2)}
	for _, tick := range g.ticks {
		g.starts[tick.Sample+2]++
	}
	for i := 1; i < len(g.starts); i++ {
		g.starts[i] += g.starts[i-1]
	}
	// Filling a sample's part moves the entry after its own from the start of that part to its end.
	for i, tick := range g.ticks {
		g.order[g.starts[tick.Sample+1]] = int32(i)
		g.starts[tick.Sample+1]++
	}
	return g
}

// Append adds the times of one sample, as docs/outputs.md specifies them.
func (g *TicksBySample) Append(data []byte, index int32, sample *profile.Sample) []byte {
	own := g.order[g.starts[index]:g.starts[index+1]]
	areAlike := len(own) > 0 && int64(len(own)) == sample.Count
	for _, i := range own {
		areAlike = areAlike && g.ticks[i].Value == g.ticks[own[0]].Value
	}
	if areAlike {
		data = append(data, 0)
	} else {
		data = binary.AppendUvarint(data, uint64(len(own))+1)
	}
	var before uint64
	for n, i := range own {
		tick := g.ticks[i]
		step := (tick.Time - g.ticks[0].Time) / uint64(TimeStep)
		if n == 0 {
			data = binary.AppendVarint(data, int64(step-g.latest))
			g.latest = step
		} else {
			data = binary.AppendUvarint(data, step-before)
		}
		before = step
		if !areAlike {
			data = binary.AppendUvarint(data, uint64(tick.Count))
			data = binary.AppendVarint(data, tick.Value)
		}
	}
	return data
}

// A TimesReader undoes [TicksBySample.Append], one sample after another.
type TimesReader struct {
	Times
	Data   []byte
	latest uint64
	failed bool
}

// ErrTimes reports times that do not fit their samples.
var ErrTimes = errors.New("its times are damaged")

// Read visits the time and the part of each tick of the next sample.
func (r *TimesReader) Read(sample profile.Sample, visit func(time uint64, part profile.Sample) error) error {
	header := r.unsigned()
	ticks := header - 1
	part := sample
	if header == 0 {
		ticks = uint64(sample.Count)
		part.Count = 1
		part.Value = sample.Value / max(sample.Count, 1)
	}
	var step uint64
	for n := range ticks {
		if n == 0 {
			r.latest += uint64(r.signed())
			step = r.latest
		} else {
			step += r.unsigned()
		}
		if header != 0 {
			part.Count = int64(r.unsigned())
			part.Value = r.signed()
		}
		// Parts of one sign cannot overflow a sum that the whole does not.
		isPart := min(sample.Value, 0) <= part.Value && part.Value <= max(sample.Value, 0)
		if r.failed || !isPart || part.Count < 1 || part.Count > min(sample.Count, math.MaxInt32) {
			return ErrTimes
		}
		sample.Count -= part.Count
		sample.Value -= part.Value
		if err := visit(r.First+step*r.Step, part); err != nil {
			return err
		}
	}
	if r.failed || sample.Count != 0 || sample.Value != 0 {
		return ErrTimes
	}
	return nil
}

func (r *TimesReader) unsigned() uint64 {
	value, size := binary.Uvarint(r.Data)
	r.skip(size)
	return value
}

func (r *TimesReader) signed() int64 {
	value, size := binary.Varint(r.Data)
	r.skip(size)
	return value
}

func (r *TimesReader) skip(size int) {
	r.failed = r.failed || size <= 0
	r.Data = r.Data[max(size, 0):]
}
