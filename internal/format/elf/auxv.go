package elf

import "github.com/truestack-dev/truestack/internal/format/wire"

// Keys of a process's auxiliary vector.
const (
	AuxEntry       = 9  // where its program starts
	AuxProgramPath = 31 // the address of the path that it was started by
	AuxVDSO        = 33 // where the kernel's own library is
)

// ParseAuxv returns the values of an auxiliary vector by their keys.
func ParseAuxv(data []byte, wordSize int) map[uint64]uint64 {
	values := map[uint64]uint64{}
	for r := wire.NewReader(data); r.Len() >= 2*wordSize; {
		key := r.Uint(wordSize)
		values[key] = r.Uint(wordSize)
	}
	return values
}
