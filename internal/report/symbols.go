package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/kallsyms"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// An addressing turns the address that a format gives a location into the one that its file does.
type addressing func(l *profile.Location, file *process.Module) (addr uint64, ok bool)

// inPprof knows that a module whose extent was not noted has offsets in its file for addresses.
func inPprof(l *profile.Location, file *process.Module) (uint64, bool) {
	if l.Module.Size == 0 {
		return file.File.CodeAddress(l.PC.Lookup(), 1)
	}
	return l.PC.Lookup(), l.Module.Size == file.Code.Module().Size
}

// addSymbols names what a saved profile has left unnamed, from whichever binaries can be found.
// Under --no-symbols it takes the names of all code in files away.
func addSymbols(p *profile.Profile, in *input, address addressing) error {
	recorded := in.written
	if !p.Start.IsZero() {
		recorded = p.Start.Add(p.Duration)
	}
	found, err := newBinaries(in, recorded)
	if err != nil {
		return err
	}
	defer found.close()
	found.namesOnly = true
	for _, group := range p.ByModule(isFromFile) {
		module, all := group[0].Module, len(group)
		if !in.Modules.NoSymbols {
			group = slices.DeleteFunc(group, isNamed)
		}
		// A module that has any names was looked into when it was recorded.
		switch userHelps := len(in.ELFs)+len(in.Modules.Symbols.DebugDirs) > 0 || in.Sysroot+in.Kallsyms != ""; {
		case len(group) == 0, len(group) < all && !userHelps:
		case module.Path == kallsyms.ModulePath:
			found.nameKernel(group)
		default:
			if err := found.nameFile(group, address); err != nil && len(group) == all && !in.Modules.NoSymbols {
				in.Modules.Warn(fmt.Errorf("no names for %s: %w", module.Path, err))
			}
		}
	}
	return nil
}

func isFromFile(l *profile.Location) bool {
	path := l.Module.Path
	return l.Kind != stack.KindJIT && l.Kind != stack.KindInterpreted && l.Kind != stack.KindVMNative &&
		(!strings.HasPrefix(path, "[") || path == kallsyms.ModulePath || path == capture.VDSO)
}

func isNamed(l *profile.Location) bool {
	if len(l.Symbols) == 0 {
		return false
	}
	// The entry point and a signal's frame are known without symbols.
	s := &l.Symbols[len(l.Symbols)-1]
	return s.File != "" || s.Start != 0 || !profile.IsAddressName(s.Function, l.Module) && s.Function != "_start" && s.Function != "[signal]"
}

func (b *binaries) nameKernel(locations []*profile.Location) {
	var source stack.SymbolSource
	if !b.in.Modules.NoSymbols {
		source = b.kernelSymbols(locations[0].Module, "")
	}
	for _, l := range locations {
		if l.Symbols = nil; source != nil {
			l.Symbols = source.Symbols(l.PC.Lookup(), 0)
		}
	}
}

func (b *binaries) nameFile(locations []*profile.Location, address addressing) error {
	module := locations[0].Module
	file, err := b.open(wanted{path: module.Path, buildID: module.BuildID}, nil)
	for _, l := range locations {
		if b.in.Modules.NoSymbols && isNamed(l) {
			l.Symbols = nil
		}
		if err != nil {
			continue
		}
		if addr, ok := address(l, file); ok {
			symbols := moved{file, addr - l.PC.Lookup(), math.MaxUint64}.Symbols(l.PC.Lookup(), 0)
			if n := len(symbols); n > 0 && symbols[n-1].Function != "" {
				l.Symbols = symbols
			}
		}
	}
	if err == nil {
		process.Release(file.Code.Module())
	}
	return err
}
