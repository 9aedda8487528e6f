package testprog

import (
	"cmp"
	"slices"
	"strings"
)

// Waits spells what each thread waits for, as in "mutex cache by worker", by the thread's name.
// A core has no names of native threads, so the caller may have some, by ID.
func (d Dumped) Waits(names map[int]string) map[string]string {
	waits := map[string]string{}
	for _, thread := range d.Threads {
		lock := thread.WaitsFor
		words := []string{lock.Kind, lock.Name, lock.NoOwner}
		if lock.Owner != 0 {
			words = append(words, "by", d.nameOf(lock.Owner, names))
		}
		if lock.Timed {
			words = append(words, "timed")
		}
		waits[d.nameOf(thread.TID, names)] = strings.Join(strings.Fields(strings.Join(words, " ")), " ")
	}
	return waits
}

// Cycles spells the deadlocks in order, each as the names of its threads from the lowest on.
func (d Dumped) Cycles(names map[int]string) (cycles []string) {
	for _, ids := range d.Deadlocks {
		var cycle []string
		for _, id := range ids {
			cycle = append(cycle, d.nameOf(id, names))
		}
		cycles = append(cycles, SpellCycle(cycle))
	}
	slices.Sort(cycles)
	return cycles
}

// SpellCycle gives the same text wherever a cycle starts.
func SpellCycle(names []string) string {
	first := slices.Index(names, slices.Min(names))
	return strings.Join(slices.Concat(names[first:], names[:first]), " ")
}

func (d Dumped) nameOf(id int, names map[int]string) string {
	for _, thread := range d.Threads {
		if thread.TID == id {
			return cmp.Or(names[id], thread.Name)
		}
	}
	return "no thread of the dump"
}
