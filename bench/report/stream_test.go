package report_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfdata"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/kallsyms"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/tracker"
	"github.com/truestack-dev/truestack/stack"
)

// BenchmarkLargeMachine replays a recording as that of 64 busy CPUs, on one core. Each CPU has a process of its
// own at another point of the recording, and they take turns, so no sample is like the one before. The first
// round uses each recorded sample once, and so meets new code and new stacks as often as the program did.
func BenchmarkLargeMachine(b *testing.B) {
	const cpuCount, hz, laterRounds = 64, 999, 10
	for _, w := range testprog.Workloads {
		b.Run(w.Name, func(b *testing.B) {
			recorded := recordStream(b, w)
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			t := newTracker(b)
			for pid := 1; pid <= cpuCount; pid++ {
				for _, m := range recorded.mappings {
					t.Map(1, capture.Thread{PID: pid, TID: pid}, m)
				}
			}
			now, share := uint64(time.Second), len(recorded.samples)/cpuCount
			rate := func(rounds int) float64 {
				runtime.GC()
				start, turns := time.Now(), rounds*share
				for turn := range turns {
					now += uint64(time.Second / hz)
					for cpu := range cpuCount {
						sample := recorded.samples[(cpu*share+turn)%len(recorded.samples)]
						sample.Thread = capture.Thread{PID: cpu + 1, TID: cpu + 1}
						sample.Snapshot.Time = now
						t.Sample(&sample)
					}
					t.ForgetPast()
				}
				return float64(turns*cpuCount) / time.Since(start).Seconds()
			}
			first, later := rate(1), rate(laterRounds)
			samples, complete := t.Counts()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(first, "first-samples/s")
			b.ReportMetric(later, "later-samples/s")
			b.ReportMetric(first/hz, "CPUs-at-first")
			b.ReportMetric(100*float64(complete)/float64(samples), "%-complete")
		})
	}
}

func newTracker(b *testing.B) *tracker.Tracker {
	modules := objfile.NewModules(cpus.Native(), objfile.Options{Warn: func(error) {}})
	b.Cleanup(func() { _ = modules.Close() })
	builder := profile.NewBuilder(&profile.Profile{})
	builder.Timing = profile.BoundedTimes
	return tracker.New(tracker.Options{
		Host: &fileHost{modules, map[string]*objfile.Module{}}, CPU: cpus.Native().Layout(), Builder: builder, Kernel: &stack.Module{Path: kallsyms.ModulePath},
	})
}

// A stream holds what one program has mapped, and its samples.
type stream struct {
	capture.Handler // for the records that are of no use here
	mappings        []capture.Mapping
	samples         []capture.Sample
}

func recordStream(b *testing.B, w testprog.Workload) *stream {
	path := filepath.Join(b.TempDir(), "perf.data")
	testprog.RecordWithPerf(b, path, w.Command(b, 10))
	file, err := os.Open(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		b.Fatal(err)
	}
	rec, err := perfdata.OpenFile(file, info.Size(), func(err error) { b.Log(err) })
	if err != nil {
		b.Fatal(err)
	}
	event, err := rec.Choose("")
	if err != nil {
		b.Fatal(err)
	}
	s := &stream{Handler: newTracker(b)}
	if err := rec.Replay(event, s); err != nil {
		b.Fatal(err)
	}
	return s
}

func (s *stream) Map(_ uint64, _ capture.Thread, m capture.Mapping) {
	if strings.HasPrefix(m.Path, "/") {
		s.mappings = append(s.mappings, m)
	}
}

func (s *stream) Sample(sample *capture.Sample) {
	kept := *sample
	kept.Kernel = slices.Clone(kept.Kernel)
	kept.Snapshot.Regions = slices.Clone(kept.Snapshot.Regions)
	for i, region := range kept.Snapshot.Regions {
		kept.Snapshot.Regions[i].Data = slices.Clone(region.Data)
	}
	s.samples = append(s.samples, kept)
}

// A fileHost finds each file at its path.
type fileHost struct {
	modules *objfile.Modules
	opened  map[string]*objfile.Module
}

func (h *fileHost) NewSpace(int) *process.Space {
	return process.NewSpace(h.modules, 0, bytes.NewReader(nil))
}

func (*fileHost) Reread(int, *process.Space, uint64) (map[int]string, error) { return nil, nil }

func (h *fileHost) Opener(capture.Thread, uint64) objfile.Opener {
	return func(m capture.Mapping) (*objfile.Module, error) {
		if module := h.opened[m.Path]; module != nil {
			return module, nil
		}
		file, err := elf.Open(m.Path)
		if err != nil {
			return nil, err
		}
		h.opened[m.Path], err = h.modules.Add(file, "")
		return h.opened[m.Path], err
	}
}
