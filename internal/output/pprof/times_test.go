package pprof_test

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"testing"

	pb "github.com/google/pprof/profile"
	"pgregory.net/rapid"

	input "github.com/truestack-dev/truestack/internal/input/pprof"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/internal/profile/saved"
)

func TestTimesAreSaved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := profiletest.Parse("main;a 0", "main;b 0", "main;c 0 thread=other")
		p.StartTime = rapid.Uint64Max(1<<62).Draw(t, "start")
		p.Threads[1].Launch = profile.Launch{Parent: 7, Command: rapid.SampledFrom(profiletest.HostileNames).Draw(t, "command")}
		for i := range rapid.IntRange(3, 30).Draw(t, "ticks") {
			tick := profile.Tick{
				Time: p.StartTime + uint64(saved.TimeStep)*rapid.Uint64Max(1<<30).Draw(t, "step"), Sample: int32(i % 3),
				Value: rapid.SampledFrom([]int64{1e6, 1e6, 1e6, 0, 1 << 40}).Draw(t, "value"), Count: rapid.SampledFrom([]int32{1, 1, 1, 1, 9}).Draw(t, "count"),
			}
			p.Timeline = append(p.Timeline, tick)
			p.Samples[tick.Sample].Count += int64(tick.Count)
			p.Samples[tick.Sample].Value += tick.Value
		}
		file := save(t, p)
		if other, err := pb.ParseData(file); err != nil || len(other.Sample) != len(p.Samples) {
			t.Fatalf("the pprof library reads it as %v: %v", other, err)
		}
		read, err := profiletest.ReadSaved(bytes.NewReader(file))
		if err != nil {
			t.Fatal(err)
		}
		order := func(a, b profile.Tick) int {
			return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Sample, b.Sample), cmp.Compare(a.Value, b.Value), cmp.Compare(a.Count, b.Count))
		}
		slices.SortFunc(p.Timeline, order)
		slices.SortFunc(read.Timeline, order)
		if !slices.Equal(read.Timeline, p.Timeline) || read.StartTime != p.StartTime || !slices.Equal(read.Threads, p.Threads) {
			t.Fatalf("got %v and %v\nwant %v and %v", read.Timeline, read.Threads, p.Timeline, p.Threads)
		}
	})
}

func TestTooManyTimesAreRefused(t *testing.T) {
	p := profiletest.Parse("main 3000000")
	p.Timeline = make([]profile.Tick, p.Samples[0].Count)
	for i := range p.Timeline {
		p.Timeline[i] = profile.Tick{Time: uint64(i) * 1e6, Value: p.Period, Count: 1}
	}
	read, err := profiletest.ReadSaved(bytes.NewReader(save(t, p)))
	if err != nil || !read.HasTimes() || read.Grain == 0 || len(read.Timeline) > profile.MaxTicks {
		t.Fatalf("what truestack writes of them is read with the error %v", err)
	}

	// The same file, with a time for each sample.
	plain, _ := pb.ParseData(save(t, p))
	var file bytes.Buffer
	if err := plain.WriteUncompressed(&file); err != nil {
		t.Fatal(err)
	}
	file.Write(saved.Message{}.Nested(saved.ProfileTimes, make([]byte, 1+p.Samples[0].Count)))
	if _, err := input.Read(&file, "", profile.BoundedTimes); err == nil || !strings.Contains(err.Error(), "over 2,097,152 times") {
		t.Errorf("the error is %v", err)
	}
}
