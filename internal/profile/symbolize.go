package profile

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/stack"
)

// Symbolize names each location that has no symbols yet. After each module it calls done, if not
// nil, so that the source can free its debug data before the next one needs the memory.
func (p *Profile) Symbolize(done func(*stack.Module)) {
	p.SymbolizeSome(func(*stack.Module) bool { return true }, done)
}

// SymbolizeSome is Symbolize for the chosen modules alone.
func (p *Profile) SymbolizeSome(chosen func(*stack.Module) bool, done func(*stack.Module)) {
	for _, locations := range p.ByModule(func(l *Location) bool { return len(l.Symbols) == 0 && chosen(l.Module) }) {
		for _, l := range locations {
			l.Symbols = l.Location.Symbols()
		}
		if done != nil {
			done(locations[0].Module)
		}
	}
}

// ByModule returns the chosen locations of each module in address order, in which a source decodes
// each part of its debug data once.
func (p *Profile) ByModule(choose func(*Location) bool) (groups [][]*Location) {
	indexes := map[*stack.Module]int{}
	for i := range p.Locations {
		if l := &p.Locations[i]; l.Module != nil && choose(l) {
			index, ok := indexes[l.Module]
			if !ok {
				index = len(groups)
				indexes[l.Module] = index
				groups = append(groups, nil)
			}
			groups[index] = append(groups[index], l)
		}
	}
	for _, locations := range groups {
		slices.SortFunc(locations, func(a, b *Location) int { return cmp.Compare(a.PC.Lookup(), b.PC.Lookup()) })
	}
	return groups
}

// IsAddressName reports whether a function's name only says where in its module it is, as
// "libz.so.1+0x4a20" does.
func IsAddressName(name string, module *stack.Module) bool {
	if name == "" || module == nil {
		return name == ""
	}
	rest, ok := strings.CutPrefix(name, path.Base(module.Path))
	return ok && strings.HasPrefix(rest, "+0x")
}
