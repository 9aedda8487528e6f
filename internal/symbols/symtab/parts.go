package symtab

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/interval"
)

// Parts returns all the code of a match's function: first that with its entry, and then what the compiler has
// moved out of the way. Of static functions with one name, each gets the moved code of all.
// It returns nil if there are too many to list.
func (t *Table) Parts(m Match) []interval.Range {
	if t.movedParts == nil {
		t.findMovedParts()
	}
	parts := []interval.Range{t.ranges[m]}
	const maxAliases, maxParts = 1024, 64
	for i := int(m); i >= max(0, int(m)-maxAliases) && t.ranges[i].Start == t.ranges[m].Start; i-- {
		for _, part := range t.movedParts[string(t.rawName(t.ranges[i].ID))] {
			if !slices.Contains(parts, part) { // an exported name is in two tables
				parts = append(parts, part)
			}
			if len(parts) > maxParts {
				return nil
			}
		}
	}
	return parts
}

func (t *Table) rawName(id uint32) []byte { return t.tables[t.tableOf(id)].Name(t.symbol(id)) }

func (t *Table) findMovedParts() {
	t.movedParts = map[string][]interval.Range{}
	for _, r := range t.ranges {
		if whole, isPart := elf.WholeOf(t.rawName(r.ID)); isPart {
			t.movedParts[string(whole)] = append(t.movedParts[string(whole)], r)
		}
	}
}
