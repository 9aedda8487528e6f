package elf

import (
	"iter"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A TracingPoint is one site of a USDT probe.
type TracingPoint struct {
	Provider, Name, Arguments string
	Addr                      uint64
	Semaphore                 uint64 // 0 if it has none
}

// TracingPoints yields those of the file.
func (f *File) TracingPoints() iter.Seq[TracingPoint] {
	const noteProbe = 3
	return func(yield func(TracingPoint) bool) {
		anchor := f.Section(".stapsdt.base")
		for note := range f.Notes() {
			if note.Owner != "stapsdt" || note.Type != noteProbe {
				continue
			}
			r := wire.NewReader(note.Data)
			addr, base, semaphore := r.Uint(f.WordSize), r.Uint(f.WordSize), r.Uint(f.WordSize)
			var moved uint64 // by a prelinker
			if anchor != nil {
				moved = anchor.Addr - base
			}
			point := TracingPoint{Provider: string(r.CString()), Name: string(r.CString()), Arguments: string(r.CString()), Addr: addr + moved}
			if semaphore != 0 {
				point.Semaphore = semaphore + moved
			}
			if !yield(point) {
				return
			}
		}
	}
}
