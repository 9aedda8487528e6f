package report

import (
	"path/filepath"
	"time"

	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/symbols/sourcefile"
	"github.com/truestack-dev/truestack/stack"
)

// FindSources returns what finds the text of a profile's source files, until done is called.
// Binaries are also looked for beside the profile's own file, which may be "".
func FindSources(p *profile.Profile, beside string, options Options, places sourcefile.Places) (find profile.SourceFinder, done func(), err error) {
	options.WantsSources = true
	found, err := newBinaries(&input{Options: options, folder: filepath.Dir(beside)}, p.Start)
	if err != nil {
		return nil, nil, err
	}
	found.namesOnly = true
	places.Root = options.Sysroot
	places.Warn = options.Modules.Warn
	s := &sources{binaries: found, places: places, recorded: p.Start, namings: map[*stack.Module]naming{}, known: map[sourceKey]profile.Source{}}
	origin := provenanceOf(p)
	for _, group := range p.ByModule(isFromFile) {
		s.namings[group[0].Module] = newNaming(origin, group)
	}
	return s.find, found.close, nil
}

type sources struct {
	binaries *binaries
	places   sourcefile.Places
	recorded time.Time
	namings  map[*stack.Module]naming
	known    map[sourceKey]profile.Source
}

// Two modules may have been built from two versions of one file.
type sourceKey struct {
	module *stack.Module
	file   string
}

func (s *sources) find(frame *stack.Frame) profile.Source {
	key := sourceKey{frame.Module, frame.File}
	source, isKnown := s.known[key]
	if !isKnown {
		source = profile.Source(s.places.Find(s.describe(frame)))
		s.known[key] = source
	}
	return source
}

// describe gives what is known of the text that ran. For a script that is only when it ran.
func (s *sources) describe(frame *stack.Frame) sourcefile.Wanted {
	w := sourcefile.Wanted{Path: frame.File, Before: s.recorded, BeforeWhat: "the recording"}
	n, isFromFile := s.namings[frame.Module]
	if !isFromFile || marks.IsManaged(frame.Kind) {
		return w
	}
	w.BuildID = frame.Module.BuildID
	file, err := s.binaries.open(wanted{path: frame.Module.Path, buildID: frame.Module.BuildID}, nil)
	if err != nil {
		return w
	}
	defer objfile.Release(file.Code.Module())
	// A copy of the binary may be younger than the recording, and the text cannot be.
	if built := file.File.Info(); built != nil && (w.Before.IsZero() || built.ModTime().Before(w.Before)) {
		w.Before = built.ModTime()
		w.BeforeWhat = "the binary"
	}
	if addr, ok := n.address(&profile.Location{Location: frame.Location}, file); ok {
		_ = mapped.Guard(func() { // a file that has shrunk has no checksums
			w.Checksum, w.HasChecksum = file.ChecksumOf(frame.File, addr)
		})
	}
	return w
}
