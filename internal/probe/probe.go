//go:build linux

// Package probe finds the places that an event's name stands for: a function, a USDT site, a
// tracepoint or a kernel function.
package probe

import (
	stdelf "debug/elf"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/symbols"
)

// A Request names a probe.
type Request struct {
	File  string // a path or a bare name; empty for the target's program and its libraries
	Group string // a USDT provider, or a tracepoint's group
	Name  string
	// Weight is "argN", the name of a tracepoint's field, or empty to count hits.
	Weight  string
	Target  Target
	Symbols symbols.Options
}

// argument returns the N of a weight.
func (r *Request) argument() (int, error) {
	digits, isArgument := strings.CutPrefix(strings.ToLower(r.Weight), "arg")
	n, err := strconv.ParseUint(digits, 10, 8)
	if !isArgument || err != nil {
		return 0, fmt.Errorf("--weight %s names no argument; arg0 is the first", r.Weight)
	}
	return int(n), nil
}

// registerWeight returns the weight for a function that takes its arguments in the given registers.
func (r *Request) registerWeight(arguments []string) (bpf.Weight, error) {
	if r.Weight == "" {
		return bpf.CountsOne, nil
	}
	n, err := r.argument()
	if err != nil {
		return bpf.Weight{}, err
	}
	if n >= len(arguments) {
		return bpf.Weight{}, fmt.Errorf("only arg0 to arg%d are passed in registers, so %s cannot be read", len(arguments)-1, r.Weight)
	}
	offset, _ := registerOffset(arguments[n])
	return bpf.Weight{FromContext: true, ContextOffset: offset, Size: 8, Signed: true}, nil
}

// A siteFinder returns the sites in one file. If there are none, it has shown the names that there are.
type siteFinder func(file *elf.File, others *suggestions) ([]bpf.Site, error)

// inFirstFile returns a probe on the first of the request's files that has any site.
func (r *Request) inFirstFile(what, name string, find siteFinder) (*bpf.Probe, error) {
	paths, err := r.Target.files(r.File)
	if err != nil {
		return nil, err
	}
	others := suggestions{wanted: name}
	for _, path := range paths {
		sites, err := sitesIn(path, find, &others)
		if len(sites) > 0 && err == nil {
			return &bpf.Probe{File: path, Sites: sites}, CheckUprobes()
		}
		// Among all of a process's files, those that cannot hold the probe are of no interest.
		if err != nil && (r.File != "" || !errors.Is(err, errUnusable)) {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	where := "neither the program nor its libraries have a"
	if r.File != "" {
		where = paths[0] + " has no"
	}
	return nil, fmt.Errorf("%s %s %s%s", where, what, name, others.hint())
}

var errUnusable = errors.New("it cannot be probed")

func sitesIn(path string, find siteFinder, others *suggestions) (sites []bpf.Site, err error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnusable, err)
	}
	defer file.Close()
	if file.Machine != machine {
		return nil, fmt.Errorf("%w: it is code for %v", errUnusable, file.Machine)
	}
	fault := mapped.Guard(func() { sites, err = find(file, others) })
	if fault != nil {
		return nil, fault
	}
	return sites, err
}

// fileOffset returns where in the file one of its addresses is loaded from.
func fileOffset(file *elf.File, addr uint64) (uint64, error) {
	for _, s := range file.Segments {
		if s.Type == stdelf.PT_LOAD && addr-s.Addr < s.FileSize {
			return addr - s.Addr + s.Offset, nil
		}
	}
	return 0, fmt.Errorf("address %#x is in none of its segments", addr)
}
