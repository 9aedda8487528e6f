//go:build linux

package probe

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// suggestions keeps the names that are near to one that was not found.
type suggestions struct {
	wanted   string
	distance map[string]int
}

func (s *suggestions) consider(name string) {
	const longest = 256 // comparing takes time in proportion to both lengths
	if len(name) > longest {
		return
	}
	wanted, lower := strings.ToLower(s.wanted), strings.ToLower(name)
	allowed, extra := 1+len(wanted)/4, len(lower)-len(wanted)
	var distance int
	switch {
	case strings.Contains(lower, wanted):
		distance = min(extra, allowed)*longest + extra
	case max(extra, -extra) > allowed:
		return
	default:
		distance = levenshtein.ComputeDistance(wanted, lower) * longest
		if distance > allowed*longest {
			return
		}
	}
	if s.distance == nil {
		s.distance = map[string]int{}
	}
	s.distance[name] = distance
}

// hint ends a message about the missing name.
func (s *suggestions) hint() string {
	const most = 4
	if len(s.distance) == 0 {
		return ", and nothing like it"
	}
	names := slices.SortedFunc(maps.Keys(s.distance), func(a, b string) int {
		return cmp.Or(s.distance[a]-s.distance[b], strings.Compare(a, b))
	})
	return "; did you mean " + strings.Join(names[:min(most, len(names))], ", ") + "?"
}
