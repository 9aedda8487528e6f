package report

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture/perfdata"
	"github.com/truestack-dev/truestack/internal/format/kallsyms"
	"github.com/truestack-dev/truestack/internal/input/spool"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/process/tailcall"
	"github.com/truestack-dev/truestack/internal/profile"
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
		part, err := openFound(fmt.Sprint(in.file.Name(), ".", i))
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
