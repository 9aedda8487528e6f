package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/kallsyms"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// addSymbols gives a saved profile the names and lines that it lacks, from whichever binaries and debug
// files can be found by now. Under --no-symbols it takes the names of all code in files away.
func addSymbols(p *profile.Profile, in *input) error {
	began := p.Start
	if began.IsZero() && !in.written.IsZero() {
		began = in.written.Add(-p.Duration)
	}
	found, err := newBinaries(in, began)
	if err != nil {
		return err
	}
	defer found.close()
	found.namesOnly = true
	origin := provenanceOf(p)
	userHelps := len(in.ELFs)+len(in.Modules.Symbols.DebugDirs) > 0 || in.Sysroot+in.Kallsyms != ""
	for _, group := range p.ByModule(isFromFile) {
		module, naming := group[0].Module, newNaming(origin, group)
		isKernel, hasNames := module.Path == kallsyms.ModulePath, slices.ContainsFunc(group, isNamed)
		switch {
		case in.Modules.NoSymbols:
		// Another tool's file passes through as it is, and no package adds to the kernel's list.
		case hasNames && !userHelps && (isKernel || p.Original != nil):
			continue
		case isKernel:
			group = slices.DeleteFunc(group, isNamed)
		default:
			group = slices.DeleteFunc(group, hasLine)
		}
		switch {
		case len(group) == 0:
		case isKernel:
			found.nameKernel(group)
		default:
			if err := found.nameFile(group, naming); err != nil && !hasNames && !in.Modules.NoSymbols {
				in.Modules.Warn(fmt.Errorf("no names for %s: %w", module.Path, err))
			}
		}
	}
	return nil
}

func hasLine(l *profile.Location) bool {
	return slices.ContainsFunc(l.Symbols, func(s stack.Symbol) bool { return s.Line > 0 })
}

func isFromFile(l *profile.Location) bool {
	path := l.Module.Path
	return !marks.IsManaged(l.Kind) && (!strings.HasPrefix(path, "[") || path == kallsyms.ModulePath || path == capture.VDSO)
}

func isNamed(l *profile.Location) bool {
	if len(l.Symbols) == 0 {
		return false
	}
	// The entry point and a signal's frame are known without symbols.
	s := &l.Symbols[len(l.Symbols)-1]
	return s.File != "" || s.Start != 0 || !profile.IsAddressName(s.Function, l.Module) && s.Function != marks.EntryPoint && s.Function != marks.SignalFrame
}

func (b *binaries) nameKernel(locations []*profile.Location) {
	var source stack.SymbolSource
	if !b.in.Modules.NoSymbols {
		source = b.kernelSymbols(locations[0].Module, "")
	}
	for _, l := range locations {
		l.Symbols = nil
		if source != nil {
			l.Symbols = source.Symbols(l.PC.Lookup(), 0)
		}
	}
}

func isReplaced(l *profile.Location) bool { return l.Kind == stack.KindTrampoline }

// tokenOf works out what the walker had given a frame, so that an interpreter's glue stays hidden when it is named again.
func tokenOf(l *profile.Location, moduleHasReplaced bool) uint64 {
	switch {
	case isReplaced(l):
		return unwind.TokenReplaced
	case moduleHasReplaced:
		return unwind.TokenInInterpreter
	}
	return 0
}

func (b *binaries) nameFile(locations []*profile.Location, n naming) error {
	module := locations[0].Module
	file, err := b.open(wanted{path: module.Path, buildID: module.BuildID, onlyIfGiven: n.addresses == unopened}, nil)
	hasReplaced := slices.ContainsFunc(locations, isReplaced)
	for _, l := range locations {
		if b.in.Modules.NoSymbols && isNamed(l) {
			l.Symbols = n.withoutName(l)
		}
		if err != nil {
			continue
		}
		addr, ok := n.address(l, file)
		if !ok {
			continue
		}
		if n.addresses == unopened { // it is about to have names, and then counts from its start
			l.PC = l.PC.Shifted(addr - file.Code.Module().Base - l.PC.Lookup())
		}
		symbols := moved{file, addr - l.PC.Lookup(), math.MaxUint64}.Symbols(l.PC.Lookup(), tokenOf(l, hasReplaced))
		if n.improves(l, symbols) {
			l.Symbols = symbols
		}
	}
	if err == nil {
		objfile.Release(file.Code.Module())
	}
	return err
}
