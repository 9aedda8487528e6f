// Package report reads a saved profile of any known format, and finds the binaries that name it.
package report

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/profile"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Options says how to read a profile, and which part of it.
type Options struct {
	ELFs      []string // binaries that the profile may refer to
	Sysroot   string   // a copy of the recorded machine's root folder
	Kallsyms  string   // a copy of the recorded machine's /proc/kallsyms
	Event     string   // which one, if the file holds several
	Selection Selection
	Timing    profile.Timing // of the timeline, if the file has times
	// WantsSources says that the binaries will be asked about their source files.
	WantsSources bool
	Modules      objfile.Options // its Warn must be set
}

// Read returns the chosen part of the sum of some profiles, with all the names that can be found.
func Read(paths []string, options Options) (p *profile.Profile, err error) {
	for _, other := range []string{options.Sysroot, options.Kallsyms} {
		if _, err := os.Stat(other); other != "" && err != nil {
			return nil, cannotRead(other, err)
		}
	}
	name := "the sum of the files"
	if len(paths) == 1 {
		name = nameOf(paths[0])
		p, err = readFile(paths[0], options)
	} else {
		p, err = readSum(paths, options)
	}
	if err != nil {
		return nil, err
	}
	if err := options.Selection.apply(p); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return p, nil
}

// readSum cuts the window out of the sum, so that it counts from the first sample of all.
func readSum(paths []string, options Options) (*profile.Profile, error) {
	window := options.Selection.Window
	options.Selection.Window = Window{}
	timing := options.Timing
	if window.IsSet() {
		timing = profile.AllTimes
	}
	options.Timing = max(options.Timing, min(timing, profile.BoundedTimes))
	sum := profile.NewSum(timing)
	var timed, untimed string
	for _, path := range paths {
		p, err := readFile(path, options)
		if err != nil {
			return nil, err
		}
		if p.HasTimes() && !p.Start.IsZero() {
			timed = path
		} else if len(p.Samples) > 0 {
			untimed = path
		}
		if window.IsSet() && untimed != "" {
			return nil, fmt.Errorf("%s does not say at what time of day its samples were taken, which --from and --to need to line it up with the others", nameOf(path))
		}
		if err := sum.Add(p); err != nil {
			return nil, fmt.Errorf("cannot add %s: %w", nameOf(path), err)
		}
	}
	if timed != "" && untimed != "" {
		options.Modules.Warn(fmt.Errorf("the sum has no times, since %s does not say at what time of day its samples were taken", nameOf(untimed)))
	}
	return sum.Profile(), window.cut(sum.Profile())
}

// readFile applies the window, but not the rest of the selection.
func readFile(path string, options Options) (*profile.Profile, error) {
	in, err := open(path, options)
	if err != nil {
		return nil, cannotRead(path, err)
	}
	defer in.close()
	f, err := recognize(in)
	if err != nil {
		return nil, cannotRead(path, err)
	}
	window := options.Selection.Window
	if window.IsSet() && !f.cutsWindow {
		in.Timing = profile.AllTimes
	}
	p, err := f.read(in)
	if err != nil {
		for _, warning := range in.warnings { // they may tell why
			options.Modules.Warn(errors.New(warning))
		}
		return nil, cannotRead(path, err)
	}
	for _, warning := range in.warnings {
		p.Warn(warning)
	}
	if p.Title == "" {
		p.Title = filepath.Base(in.name)
	}
	if !f.cutsWindow {
		if err := window.cut(p); err != nil {
			return nil, fmt.Errorf("%s: %w", in.name, err)
		}
	}
	return p, nil
}

// ReadBase gives p the profile at path as its base.
func ReadBase(p *profile.Profile, path string, options Options) (err error) {
	p.Base, err = Read([]string{path}, options)
	if err != nil {
		return err
	}
	p.Base.File = nameOf(path)
	for _, warning := range p.Base.Warnings {
		options.Modules.Warn(fmt.Errorf("in the base, %s", warning))
	}
	if count, _ := p.Base.Total(); count == 0 {
		return fmt.Errorf("%s has no samples to compare with", nameOf(path))
	}
	if base := p.Base.Event; !p.Base.MeasuresLike(p) && base != profile.PlainSamples && p.Event != profile.PlainSamples {
		options.Modules.Warn(fmt.Errorf("the base measures %s, and the new profile %s", base, p.Event))
	}
	return nil
}

func cannotRead(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == path {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", nameOf(path), err)
}

func nameOf(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}
