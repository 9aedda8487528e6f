package profile

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/profile/hashindex"
)

// NamedLocations numbers locations by their names too: an interpreter's frames share one address, and so may two
// runs' generated code. Its zero value serves a profile that has no locations yet.
type NamedLocations struct{ index hashindex.Index }

// Intern adds a location to p, with a copy of its symbols, unless p has it.
func (n *NamedLocations) Intern(p *Profile, l *Location) (index int32, isNew bool) {
	hash := hashindex.Of(l.Location)
	for _, symbol := range l.Symbols {
		hash = hashindex.Mix(hash, hashindex.Of(symbol))
	}
	index, found := n.index.Find(hash, func(i int32) bool {
		other := &p.Locations[i]
		return other.Location == l.Location && slices.Equal(other.Symbols, l.Symbols)
	})
	if found {
		return index, false
	}
	p.Locations = append(p.Locations, Location{Location: l.Location, Symbols: slices.Clone(l.Symbols)})
	return n.index.Add(hash), true
}
