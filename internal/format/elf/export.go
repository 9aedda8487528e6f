package elf

import (
	"debug/elf"
	"iter"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// Exported yields what the file defines under a name for the loader. There is one for each version of it.
func (f *File) Exported(name string) iter.Seq[Symbol] {
	table := f.SymbolTable(elf.SHT_DYNSYM)
	for i := range f.Sections {
		if s := &f.Sections[i]; s.Type == elf.SHT_GNU_HASH {
			return table.hashed(f.RawData(s), uint64(f.WordSize), name)
		}
	}
	return table.Named(name)
}

// hashed searches as the loader does. The symbols of a bucket lie in a row, and each has its hash in a chain,
// whose lowest bit marks the last.
func (t *SymbolTable) hashed(section []byte, wordSize uint64, name string) iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		hash := uint32(5381)
		for i := range len(name) {
			hash = 33*hash + uint32(name[i])
		}
		r := wire.NewReader(section)
		buckets, firstHashed, filterWords := uint64(r.U32()), uint64(r.U32()), uint64(r.U32())
		if buckets == 0 {
			return
		}
		bucketsAt := 16 + wordSize*filterWords
		r = wire.At(section, bucketsAt+4*(uint64(hash)%buckets))
		index := uint64(r.U32())
		if index == 0 || index < firstHashed {
			return
		}
		for chain := wire.At(section, bucketsAt+4*(buckets+index-firstHashed)); index < uint64(t.Len()); index++ {
			link := chain.U32()
			if s := t.At(int(index)); link|1 == hash|1 && t.defines(s, name) && !yield(s) {
				return
			}
			if link&1 != 0 || chain.Failed() {
				return
			}
		}
	}
}
