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
	KeepTimes bool            // gives the profile a timeline, if the file has times
	Modules   objfile.Options // its Warn must be set
}

// Read returns the chosen part of the profile at path, with all the names that can be found.
func Read(path string, options Options) (*profile.Profile, error) {
	for _, other := range []string{options.Sysroot, options.Kallsyms} {
		if _, err := os.Stat(other); other != "" && err != nil {
			return nil, cannotRead(other, err)
		}
	}
	in, err := open(path, options)
	if err != nil {
		return nil, cannotRead(path, err)
	}
	defer in.close()
	f, err := recognize(in)
	if err != nil {
		return nil, cannotRead(path, err)
	}
	if options.Selection.HasWindow() && !f.timed {
		return nil, fmt.Errorf("%s has no sample times, as no %s has; --from and --to need perf.data or .jsonl", in.name, f.name)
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
	if err := options.Selection.apply(p); err != nil {
		return nil, fmt.Errorf("%s: %w", in.name, err)
	}
	return p, nil
}

// ReadBase gives p the profile at path as its base.
func ReadBase(p *profile.Profile, path string, options Options) (err error) {
	p.Base, err = Read(path, options)
	if err != nil {
		return err
	}
	for _, warning := range p.Base.Warnings {
		options.Modules.Warn(fmt.Errorf("in the base, %s", warning))
	}
	if count, _ := p.Base.Total(); count == 0 {
		return fmt.Errorf("%s has no samples to compare with", nameOf(path))
	}
	if base := p.Base.Event; base != p.Event && base != profile.PlainSamples && p.Event != profile.PlainSamples {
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
