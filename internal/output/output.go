// Package output lists the formats that a profile can be written in, and writes them to files.
package output

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/truestack-dev/truestack/internal/atomicfile"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/output/cpuprofile"
	"github.com/truestack-dev/truestack/internal/output/dtrace"
	"github.com/truestack-dev/truestack/internal/output/folded"
	"github.com/truestack-dev/truestack/internal/output/hot"
	"github.com/truestack-dev/truestack/internal/output/html"
	"github.com/truestack-dev/truestack/internal/output/jsonl"
	"github.com/truestack-dev/truestack/internal/output/pprof"
	"github.com/truestack-dev/truestack/internal/output/speedscope"
	"github.com/truestack-dev/truestack/internal/output/svg"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

type format struct {
	name, suffix string
	write        func(io.Writer, *profile.Profile, stack.Filter) error
	timing       profile.Timing // how much of a timeline it has a use for
	compares     bool           // it shows what has changed since the profile's base
	saves        bool           // it holds the whole profile, so no filter or key applies
	signed       bool           // it lists sums and no shares, so it can hold negative ones
}

var formats = []format{
	{name: "pprof", suffix: ".pb.gz", write: unfiltered(pprof.Write), timing: profile.BoundedTimes, saves: true, signed: true},
	{name: "folded", suffix: ".folded", write: folded.Write, compares: true, signed: true},
	{name: "html", suffix: ".html", write: html.Write, timing: profile.BoundedTimes, compares: true},
	{name: "svg", suffix: ".svg", write: svg.Write, compares: true},
	{name: "text", suffix: ".txt", write: writeText, compares: true, signed: true},
	{name: "jsonl", suffix: ".jsonl", write: jsonl.Write, timing: profile.AllTimes, signed: true},
	{name: "speedscope", suffix: ".speedscope.json", write: speedscope.Write, timing: profile.AllTimes},
	{name: "cpuprofile", suffix: ".cpuprofile", write: cpuprofile.Write, timing: profile.AllTimes},
}

func writeText(w io.Writer, p *profile.Profile, filter stack.Filter) error {
	if p.Base != nil {
		return hot.WriteFunctions(w, p, filter, hot.Options{})
	}
	if p.Key.IsOwner() {
		return hot.WriteOwners(w, p, hot.Options{})
	}
	return dtrace.Write(w, p, filter)
}

func unfiltered(write func(io.Writer, *profile.Profile) error) func(io.Writer, *profile.Profile, stack.Filter) error {
	return func(w io.Writer, p *profile.Profile, _ stack.Filter) error { return write(w, p) }
}

// Stdout is the path that stands for standard output.
const Stdout = "-"

// ErrFormat is matched by the errors of [Plan] that come from not knowing which format to write.
var ErrFormat = failure.New(failure.ErrFormat, "unknown output format")

// Formats describes the known formats, as in "pprof (.pb.gz), folded (.folded)".
func Formats() string {
	var list []string
	for _, f := range formats {
		list = append(list, fmt.Sprintf("%s (%s)", f.name, f.suffix))
	}
	return strings.Join(list, ", ")
}

// A Target is a place to write a profile, and the format to write it in.
type Target struct {
	Path   string // as the user gave it
	format *format
}

// Plan returns a target for each distinct path, having checked that it can be written. A path's
// suffix picks its format. The named format, if any, serves [Stdout] and paths with no known suffix.
func Plan(paths []string, formatName string) ([]Target, error) {
	fallback := findFormat(func(f format) bool {
		return strings.EqualFold(f.name, formatName) || strings.EqualFold(f.suffix, "."+formatName)
	})
	if fallback == nil && formatName != "" {
		return nil, fmt.Errorf("%w %q: use one of %s", ErrFormat, formatName, Formats())
	}
	var targets []Target
	for _, path := range paths {
		target := Target{path, findFormat(func(f format) bool { return strings.HasSuffix(strings.ToLower(path), f.suffix) })}
		switch {
		case target.format != nil:
		case fallback != nil:
			target.format = fallback
		case path == Stdout:
			return nil, fmt.Errorf("%w for standard output: add --format with one of %s", ErrFormat, Formats())
		default:
			return nil, fmt.Errorf("%w for %q: end its name as for one of %s", ErrFormat, path, Formats())
		}
		if !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	for _, target := range targets {
		if target.Path != Stdout {
			if err := atomicfile.Check(target.Path); err != nil {
				return nil, withRemedy(err)
			}
		}
	}
	return targets, nil
}

// Timing returns the most of a timeline that any of the targets has a use for.
func Timing(targets []Target) profile.Timing {
	most := profile.Untimed
	for _, t := range targets {
		most = max(most, t.format.timing)
	}
	return most
}

// IsPage reports whether the target is the HTML page.
func (t Target) IsPage() bool { return t.format.name == "html" }

func findFormat(matches func(format) bool) *format {
	if i := slices.IndexFunc(formats, matches); i >= 0 {
		return &formats[i]
	}
	return nil
}

// Compares reports whether the target's format can show a profile beside its base.
func (t Target) Compares() bool { return t.format.compares }

// Write writes the profile, whole or not at all. The saved format, pprof, ignores the key and the filter.
func (t Target) Write(p *profile.Profile, key profile.Key, filter stack.Filter) error {
	if !t.format.signed || p.Base != nil { // a comparison goes by shares
		p = p.WithoutNegative()
	}
	if !t.format.saves {
		p, filter = p.WithoutFreed().By(key, filter)
	}
	fill := func(w io.Writer) error { return t.format.write(w, p, filter) }
	if t.Path == Stdout {
		return fill(os.Stdout)
	}
	return withRemedy(atomicfile.Write(t.Path, fill))
}

func withRemedy(err error) error {
	remedy := "choose another place with -o"
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		remedy = "create its folder, or " + remedy
	case isProtectedFile(err):
		remedy = "remove that file if a run with sudo has left it, or " + remedy
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		remedy = "free some space, or " + remedy
	}
	return fmt.Errorf("%w; %s", err, remedy)
}

// isProtectedFile reports whether an error is the refusal to replace a file that exists.
func isProtectedFile(err error) bool {
	refusal, ok := errors.AsType[*fs.PathError](err)
	if !ok || !errors.Is(err, fs.ErrPermission) {
		return false
	}
	old, err := os.Stat(refusal.Path)
	return err == nil && old.Mode().IsRegular()
}
