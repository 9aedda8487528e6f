package report

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/perfdata"
	"github.com/truestack-dev/truestack/internal/format/kallsyms"
	"github.com/truestack-dev/truestack/internal/input/spool"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/process/tailcall"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/tracker"
	"github.com/truestack-dev/truestack/stack"
)

func readPerfData(in *input) (*profile.Profile, error) {
	if perfdata.IsPipe(in.head) && !in.seekable {
		rec, err := perfdata.OpenPipe(in, in.warnOfSamples)
		if err != nil {
			return nil, err
		}
		return replay(rec, in)
	}
	var copied spool.Spool
	defer copied.Discard()
	file, err := in.whole(&copied) // the build IDs come after the samples that need them
	if err != nil {
		return nil, err
	}
	rec, err := perfdata.OpenFile(file, file.Size(), in.warnOfSamples)
	if err != nil {
		return nil, err
	}
	for i := 0; rec.HasParts; i++ {
		part, err := os.Open(fmt.Sprint(in.file.Name(), ".", i))
		if i > 0 && errors.Is(err, fs.ErrNotExist) {
			break
		}
		var info fs.FileInfo
		if err == nil {
			defer part.Close()
			info, err = part.Stat()
		}
		if err != nil {
			return nil, fmt.Errorf("its samples are in the other files of its folder: %w", err)
		}
		rec.AddPart(part, info.Size())
	}
	return replay(rec, in)
}

func replay(rec *perfdata.Recording, in *input) (*profile.Profile, error) {
	event, err := rec.Choose(in.Event)
	if err != nil {
		return nil, err
	}
	timed := event.All((*perfdata.Event).HasTimes)
	if in.Selection.IsSet() && !timed {
		return nil, errors.New("it has no sample times for --from and --to; record with 'perf record -T'")
	}
	cpu, err := rec.CPU()
	if err != nil {
		return nil, err
	}
	found, err := newBinaries(in, in.written)
	if err != nil {
		return nil, err
	}
	defer found.close()

	p := &profile.Profile{Title: rec.Command, Event: event.Name, Unit: "count", Period: event.Period()}
	if event.All((*perfdata.Event).IsClock) {
		p.Event, p.Unit = "cpu", "nanoseconds"
	}
	builder, kernel := profile.NewBuilder(p), &stack.Module{Path: kallsyms.ModulePath}
	if timed {
		builder.Timing = in.Timing
	}
	modules := found.modulesFor(cpu)
	host := &savedHost{binaries: found, modules: modules, rec: rec, replacements: newReplacements(rec, in.written)}
	handler := windowed{window: in.Selection.Window, host: host, profile: p, names: objfile.NewPreparer(), Tracker: tracker.New(tracker.Options{
		Host: host, CPU: cpu.Layout(), Builder: builder, Kernel: kernel,
	})}
	err = rec.Replay(event, &handler)
	handler.names.Stop()
	if err != nil {
		return nil, err
	}
	p.Lost = rec.Lost
	if err := handler.describe(p); err != nil {
		return nil, err
	}
	explain(rec, event, in)

	kernel.BuildID, kernel.Base = rec.Kernel.BuildID, rec.Kernel.AnchorAddr
	if !in.Modules.NoSymbols && handler.inKernel {
		kernel.Symbols = found.kernelSymbols(kernel, rec.Kernel.Anchor)
	}
	p.RecoverTailCalls(tailcall.NewFinder().Between)
	p.Symbolize(objfile.Release)
	return p, nil
}

// explain tells of what a reader might expect of the file and will not see.
func explain(rec *perfdata.Recording, shown perfdata.Choice, in *input) {
	if !shown.All((*perfdata.Event).HasCallers) && shown.Samples() > 0 {
		in.warnOfSamples(errors.New("perf recorded no callers; add '--call-graph dwarf,65528' to 'perf record'"))
	}
	var summed, others []string
	for _, e := range rec.Events {
		described := fmt.Sprintf("%s (%s)", e.Name, terminal.Count(int64(e.Samples), "sample"))
		if shown.Has(e) {
			summed = append(summed, described)
		} else if e.Samples > 0 {
			others = append(others, described)
		}
	}
	if len(summed) > 1 {
		in.Modules.Warn(fmt.Errorf("%s is the sum of %s; -e chooses one kind of core", shown.Name, strings.Join(summed, " and ")))
	}
	if len(others) > 0 && in.Event == "" {
		in.warnOfSamples(fmt.Errorf("showing %s; -e chooses one of the other events, which are left out: %s", shown.Name, strings.Join(others, ", ")))
	}
}

// windowed passes on only the samples between --from and --to, so that the others cost no walk.
type windowed struct {
	*tracker.Tracker
	host              *savedHost
	profile           *profile.Profile
	names             *objfile.Preparer
	window            Window
	span              span // is known from the first sample on, unless the window cannot be placed
	misplaced         error
	last              uint64
	started, inKernel bool
}

func (w *windowed) Sample(sample *capture.Sample) {
	at := sample.Snapshot.Time
	if !w.started {
		w.started = true
		first := w.wallTime(at)
		w.span, w.misplaced = w.window.place(at, first, first)
	}
	w.last = max(w.last, at)
	if max(at, w.span.first) >= w.span.from && at < w.span.to {
		w.inKernel = w.inKernel || len(sample.Kernel) > 0
		known := len(w.profile.Locations)
		w.Tracker.Sample(sample)
		for i := known; i < len(w.profile.Locations); i++ {
			w.names.Add(&w.profile.Locations[i].Location)
		}
		w.ForgetPast()
	}
}

// wallTime is zero unless perf has tied its clock to the time of day.
func (w *windowed) wallTime(at uint64) time.Time {
	rec := w.host.rec
	if rec.Start.IsZero() {
		return time.Time{}
	}
	return rec.Start.Add(time.Duration(at - rec.StartClock))
}

// describe says when the samples that were passed on were taken.
func (w *windowed) describe(p *profile.Profile) error {
	if w.misplaced != nil {
		return fmt.Errorf("%w; record with 'perf record -k mono'", w.misplaced)
	}
	if w.window.IsSet() && len(p.Samples) == 0 {
		return emptyWindow(w.wallTime(w.span.first), time.Duration(w.last-w.span.first))
	}
	if len(p.Timeline) > 0 {
		p.Skipped = time.Duration(max(p.Ticks()[0].Time, w.span.first) - w.span.first)
	}
	if w.started {
		p.Start = w.wallTime(w.span.from)
		p.StartTime = w.span.from
		p.Duration = time.Duration(max(min(w.last, w.span.to), w.span.from) - w.span.from)
	}
	return nil
}

// Map keeps another file's build ID from a mapping, or the saved profile would get that file's names later.
func (w *windowed) Map(at uint64, thread capture.Thread, m capture.Mapping) {
	if w.host.replacements.hold(m, at) {
		m.BuildID = ""
	}
	w.Tracker.Map(at, thread, m)
}

// savedHost is a machine of which only some files are left. It implements tracker.Host.
type savedHost struct {
	binaries     *binaries
	modules      *objfile.Modules
	rec          *perfdata.Recording
	replacements *replacements
}

func (h *savedHost) NewSpace(pid int) *process.Space {
	space := process.NewSpace(h.modules, 0, bytes.NewReader(nil))
	space.SetOrigin(vm.Origin{PID: pid, Root: h.binaries.in.Sysroot})
	return space
}

func (h *savedHost) Opener(_ capture.Thread, at uint64) objfile.Opener {
	return func(m capture.Mapping) (*objfile.Module, error) {
		w := wanted{path: capture.TrimDeleted(m.Path), buildID: m.BuildID, file: m.File}
		w.isReplaced = h.replacements.hold(m, at)
		w.pathIsShared = m.BuildID == "" && h.rec.HasSeveralBuilds(m.Path)
		return h.binaries.open(w, h.modules)
	}
}

func (*savedHost) Reread(int, *process.Space, uint64) (map[int]string, error) { return nil, nil }
