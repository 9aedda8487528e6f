package symtab

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/interval"
)

// Parts returns all the code of a match's function: first that with its entry, and then what the compiler has
// moved out of the way. Of static functions with one name, each gets the moved code of all.
func (t *Table) Parts(m Match) []interval.Range {
	if t.movedParts == nil {
		t.findMovedParts()
	}
	parts := []interval.Range{t.ranges[m]}
	const maxAliases, maxParts = 1024, 64
	for i := int(m); i >= max(0, int(m)-maxAliases) && t.ranges[i].Start == t.ranges[m].Start; i-- {
		moved := t.movedParts[string(t.rawName(t.ranges[i].ID))]
		for _, part := range moved[:min(len(moved), maxParts)] {
			// An exported name is in two tables.
			if len(parts) <= maxParts && !slices.Contains(parts, part) {
				parts = append(parts, part)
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
