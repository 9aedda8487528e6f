package objfile

import (
	"cmp"
	"maps"
	"runtime"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/stack"
)

// A file that no process maps stays open for a while, since short programs run again and again.
const (
	spareTime       = time.Minute
	maxSpareModules = 256
)

// MarkHeld says that a space held the module at the given time.
func (m *Module) MarkHeld(now time.Time) { m.heldAt = now }

// Sweep closes the modules that no space has held since the given time, once they have been spare for
// long. Just before, it gives finish the last chance to name their frames.
func (ms *Modules) Sweep(since time.Time, finish func(closing func(*stack.Module) bool)) {
	slices.SortFunc(ms.all, func(a, b *Module) int { return a.heldAt.Compare(b.heldAt) })
	heldBefore := func(t time.Time) int {
		n, _ := slices.BinarySearchFunc(ms.all, t, func(m *Module, t time.Time) int { return m.heldAt.Compare(t) })
		return n
	}
	closing := map[*Module]bool{}
	for _, module := range ms.all[:max(heldBefore(since.Add(-spareTime)), heldBefore(since)-maxSpareModules)] {
		closing[module] = true
	}
	if len(closing) == 0 {
		return
	}
	finish(func(module *stack.Module) bool {
		m, _ := ModuleOf(module)
		return closing[m]
	})
	for module := range closing {
		_ = module.close() // it was only read
	}
	ms.all = slices.DeleteFunc(ms.all, func(m *Module) bool { return closing[m] })
	maps.DeleteFunc(ms.byBuildID, func(_ buildKey, m *Module) bool { return closing[m] })
	for key, files := range ms.byFile {
		ms.byFile[key] = slices.DeleteFunc(files, func(held heldFile) bool { return closing[held.module] })
	}
	maps.DeleteFunc(ms.byFile, func(_ mappedFile, files []heldFile) bool { return len(files) == 0 })
	if closing[ms.vdso] {
		ms.vdso = nil
	}
	ms.freed()
}

// Named ends a run of lookups in a module. What they decoded is kept for the next, if it fits.
func (ms *Modules) Named(module *stack.Module) {
	if m, ok := ModuleOf(module); ok {
		m.checked = false
		m.noteUse()
		ms.FitBudget()
	}
}

// FitBudget frees the tables and symbols that were used longest ago, until the heap is within
// Options.MemoryBudget or none is left. They are read again when they are needed.
func (ms *Modules) FitBudget() {
	if fitsIn(ms.options.MemoryBudget) {
		return
	}
	loaded := slices.DeleteFunc(slices.Clone(ms.all), func(m *Module) bool { return m.usedAt.Load() == notLoaded })
	slices.SortFunc(loaded, func(a, b *Module) int { return cmp.Compare(a.usedAt.Load(), b.usedAt.Load()) })
	// Only a collection tells what is garbage, so modules go by halves.
	for len(loaded) > 0 {
		runtime.GC()
		if fitsIn(ms.options.MemoryBudget * 3 / 4) {
			return
		}
		older := cmp.Or(len(loaded)/2, 1)
		for _, module := range loaded[:older] {
			module.symbols.Release()
			module.loadRules()
			module.usedAt.Store(notLoaded)
		}
		loaded = loaded[older:]
		ms.freed()
	}
}

// fitsIn allows as much again for inflated debug data, which lies outside the heap.
func fitsIn(budget uint64) bool { return HeapSize() <= budget && elf.InflatedBytes() <= budget }

func (ms *Modules) freed() {
	if ms.options.Freed != nil {
		ms.options.Freed()
	}
}

// HeapSize returns the bytes that Options.MemoryBudget is compared with.
func HeapSize() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// Count returns how many files are open.
func (ms *Modules) Count() int { return len(ms.all) }
