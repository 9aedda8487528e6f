package jit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/format/jitdump"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A dumpSource follows the jitdump file that a JIT maps so that a profiler will find it.
type dumpSource struct {
	timeline
	target *vm.Target
	tried  []string
	file   *os.File
	events *jitdump.Reader // nil until a file is found, and after an error
}

func (d *dumpSource) find() {
	for _, m := range d.target.Files {
		name := capture.TrimDeleted(m.Path)
		if d.file != nil || !jitdump.IsName(name) || slices.Contains(d.tried, name) {
			continue
		}
		d.tried = append(d.tried, name)
		var err error
		d.file, err = d.open(m, name)
		if err != nil {
			d.target.Warn(fmt.Errorf("no names from %s: %w", name, err))
		} else {
			d.events = jitdump.NewReader(d.file)
		}
	}
}

func (d *dumpSource) open(m vm.Mapped, name string) (*os.File, error) {
	if d.target.Open != nil {
		return d.target.Open(m.Mapping)
	}
	if d.target.Origin != nil {
		name = savedPath(d.target.Origin, name)
	}
	file, _, err := openPlain(name)
	return file, err
}

func (d *dumpSource) update(since, now uint64) {
	if d.file == nil {
		d.find()
	}
	for d.events != nil {
		event, err := d.events.Next()
		switch {
		case errors.Is(err, io.EOF):
			return
		case err != nil:
		case d.full():
			err = fmt.Errorf("it has over %d records", maxFunctions)
		case d.events.Header.Machine != d.target.CPU.Machine():
			err = fmt.Errorf("it is for %v", d.events.Header.Machine)
		default:
			d.apply(event, since, now)
			continue
		}
		d.target.Warn(fmt.Errorf("cannot read all of %s: %w", d.tried[len(d.tried)-1], err))
		d.events = nil
	}
}

func (d *dumpSource) apply(event jitdump.Event, since, now uint64) {
	if d.changes == 0 {
		// A time far ahead is on some other clock than the samples' one.
		d.timed = !d.events.Header.CounterClock && event.Time != 0 && event.Time-min(event.Time, now) < uint64(time.Minute)
	}
	at := since
	if d.timed {
		// Threads take the time before they take their turn to write.
		d.latest = max(d.latest, event.Time)
		at = d.latest
	}
	if event.Code == nil {
		d.changes++
		d.Move(event.From, event.Addr, at)
		return
	}
	r := d.newRange(dumped{event.Code, d.target.CPU.Layout()}, event.Addr, event.Size)
	if d.timed {
		d.Add(r, at)
	} else {
		d.appear(r, since, now, since)
	}
}

func (d *dumpSource) close() { closeRead(d.file) }

// dumped is the description in a jitdump file.
type dumped struct {
	*jitdump.Code
	cpu *unwind.CPU
}

func (d dumped) instructions() []byte { return d.Bytes() }

func (d dumped) symbols(offset uint64) []stack.Symbol {
	symbol, lines := symbolNamed(d.Name), d.Lines()
	if i := sort.Search(len(lines), func(i int) bool { return lines[i].Offset > offset }); i > 0 {
		// Node 20 spoils the file names of lines, but its names of functions hold them too.
		if line := lines[i-1]; symbol.File == "" || symbol.File == line.File {
			symbol.File, symbol.Line = line.File, line.Line
		}
	}
	return []stack.Symbol{symbol}
}

func (d dumped) frames() (cfi.FDE, uint64, bool) {
	data, addr := d.EHFrame()
	table := cfi.NewEHFrame(d.cpu, data, addr)
	// Writers disagree on where the table is taken to lie, but a lone entry can only be for this code.
	if table.Len() == 1 {
		fde, ok := table.At(0)
		return fde, fde.Start, ok
	}
	fde, ok := table.Find(d.Addr)
	return fde, d.Addr, ok
}
