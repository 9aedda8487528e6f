package report

import (
	"slices"
	"sync"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// An addressing is what the saved addresses of a module count from. Offsets in the file and distances
// from the module's start are equal after GNU ld, but not after lld.
type addressing uint8

const (
	linked    addressing = iota // the module's own addresses
	fromStart                   // as .jsonl has them
	unopened                    // offsets in a file that could not be read when it was recorded
	inFile                      // offsets, as other tools give them
	either                      // ours or another tool's, after going through .jsonl
)

// A naming says how the saved frames of one module may get names.
type naming struct {
	addresses addressing
	// certain says that the module is known by its build ID, and its frames by our own walk.
	certain bool
}

// A provenance is what a profile's frames tell of how they were found.
type provenance struct {
	*profile.Profile
	// mayBeForeign says that no walk of ours shows. Version 1 of .jsonl does not mark another tool's stacks.
	mayBeForeign bool
	tableLeads   func() map[*stack.Module]int
}

func provenanceOf(p *profile.Profile) provenance {
	return provenance{
		Profile:      p,
		mayBeForeign: !slices.ContainsFunc(p.Locations, func(l profile.Location) bool { return l.Via != marks.ViaUnstated }),
		tableLeads:   sync.OnceValue(func() map[*stack.Module]int { return tableLeads(p) }),
	}
}

func newNaming(p provenance, locations []*profile.Location) naming {
	module := locations[0].Module
	// Each frame of a file that was read has a name, if only that of an address.
	spelled := func(l *profile.Location) bool { return functionOf(l.Symbols) != "" }
	spelledByUs := func(l *profile.Location) bool {
		return spelled(l) && profile.IsAddressName(functionOf(l.Symbols), module)
	}
	n := naming{addresses: unopened, certain: module.BuildID != "" && !p.Unchecked}
	switch {
	case marks.WasRead(module):
		n.addresses = linked
	case p.Unchecked && p.Original == nil && slices.ContainsFunc(locations, spelledByUs):
		n.addresses = either
	case p.Unchecked:
		n.addresses = inFile
	case p.mayBeForeign:
		n.addresses, n.certain = either, false
	case slices.ContainsFunc(locations, spelled), p.tableLeads()[module] > 0:
		n.addresses = fromStart
	}
	return n
}

// tableLeads returns by how many, in each module, the frames whose caller was found by a table outnumber
// the others. Only a file that was read has tables, which shows even if its names have been taken away.
func tableLeads(p *profile.Profile) map[*stack.Module]int {
	leads := map[*stack.Module]int{}
	for _, node := range p.Nodes {
		module := p.Locations[node.Location].Module
		if node.Caller != profile.NoNode && p.Locations[p.Nodes[node.Caller].Location].Via == stack.ViaTable {
			leads[module]++
		} else {
			leads[module]--
		}
	}
	return leads
}

// withoutName returns the symbols that a location has under --no-symbols until its file is read. With
// none at all, it would be taken later for one of a file that was never read.
func (n naming) withoutName(l *profile.Location) []stack.Symbol {
	if n.addresses != linked && n.addresses != fromStart {
		return nil
	}
	return []stack.Symbol{{Function: l.Module.NameAt(l.PC.Addr())}}
}

// functionOf returns the name of the function that holds the code.
func functionOf(symbols []stack.Symbol) string {
	if len(symbols) == 0 {
		return ""
	}
	return symbols[len(symbols)-1].Function
}

// address returns the one that a location has in its file.
func (n naming) address(l *profile.Location, file *objfile.Module) (addr uint64, ok bool) {
	saved, module := l.PC.Lookup(), file.Code.Module()
	switch n.addresses {
	case linked:
		return saved - l.Module.Base + module.Base, l.Module.Size == module.Size
	case fromStart:
		return module.Base + saved, true
	}
	addr, ok = file.File.CodeAddress(saved, 1)
	return addr, ok && (n.addresses != either || addr == module.Base+saved)
}

// improves reports whether symbols should take the place of a location's. Debug data may know a
// function by another of its names, but unless all else is certain, that is taken for another function.
func (n naming) improves(l *profile.Location, symbols []stack.Symbol) bool {
	found := profile.Location{Location: l.Location, Symbols: symbols}
	if !isNamed(l) {
		return functionOf(symbols) != ""
	}
	return isNamed(&found) && hasLine(&found) && (n.certain || functionOf(symbols) == functionOf(l.Symbols))
}
