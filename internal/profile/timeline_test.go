package profile_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
)

func TestTimesBecomeCoarserButKeepTheirPlace(t *testing.T) {
	const samples, period = 3 * profile.MaxTicks, 100_000
	p := &profile.Profile{Event: "cpu", Unit: "nanoseconds", Period: period}
	b := profile.NewBuilder(p)
	b.Timing = profile.BoundedTimes
	random := rand.New(rand.NewPCG(1, 1))
	const spikeFrom, spikeTo, spike = samples / 2, samples/2 + 2000, 7
	for i := range uint64(samples) {
		thread := random.Int32N(spike)
		if spikeFrom <= i && i < spikeTo {
			thread = spike
		}
		b.AddAt(i*period, profile.Sample{Thread: thread, Count: 1, Value: period})
		if len(p.Timeline) > profile.MaxTicks+len(p.Samples) {
			t.Fatalf("%d samples have %d ticks", i, len(p.Timeline))
		}
	}
	if !p.HasTimes() || p.Grain == 0 || p.Grain > 8*time.Millisecond {
		t.Fatalf("the grain is %v, and the ticks add up: %v", p.Grain, p.HasTimes())
	}
	p.KeepWindow(spikeFrom*period, spikeTo*period)
	for _, s := range p.Samples {
		if most := int64(p.Grain / period); s.Thread == spike && s.Count != spikeTo-spikeFrom || s.Thread != spike && s.Count > most {
			t.Errorf("the window has %d samples of thread %d", s.Count, s.Thread)
		}
	}
}

func TestWindowTakesItsPartOfAWait(t *testing.T) {
	for _, every := range []int64{1, 3} {
		p := profiletest.Parse("early 1", "across 1", "late 1")
		p.Event, p.Every = "offcpu", every
		for i, wait := range [][2]int64{{0, 100}, {50, 1000}, {250, 100}} {
			p.Samples[i].Value = every * wait[1]
			p.Timeline = append(p.Timeline, profile.Tick{Time: uint64(wait[0]), Value: every * wait[1], Sample: int32(i), Count: 1})
		}
		p.KeepWindow(100, 300)
		if len(p.Samples) != 2 || p.Samples[0].Value != every*200 || p.Samples[1].Value != every*50 || p.Skipped != 100 {
			t.Errorf("with one wait in %d, the window has %+v from %v on", every, p.Samples, p.Skipped)
		}
	}
}
