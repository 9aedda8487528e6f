package pclntab

import "github.com/truestack-dev/truestack/internal/format/wire"

// AppendBounds appends every address at which the result of [Namer.AppendCalls] can change.
func (t *Table) AppendBounds(bounds []uint64) []uint64 {
	for i := range t.count {
		f, ok := t.funcAtIndex(i)
		bounds = append(bounds, f.Entry, f.End)
		// No real table has a row for every few bits of the file; a damaged one can share its rows.
		if !ok || len(bounds) > 2*len(t.file.Data) {
			continue
		}
		inlineIndex := wire.At(f.pcTables, 4*inlineIndexTable)
		for _, table := range [...]uint32{f.sp, f.fileIndex, f.line, inlineIndex.U32()} {
			r := wire.At(t.values, uint64(table))
			for pc := f.Entry; table != 0 && pc < f.End && (r.ULEB() != 0 || pc == f.Entry) && !r.Failed(); {
				pc += r.ULEB() * t.quantum
				bounds = append(bounds, pc)
			}
		}
	}
	return bounds
}
