package vm

import (
	stdelf "debug/elf"

	"github.com/truestack-dev/truestack/internal/format/elf"
)

// ThreadLocal returns how far from the thread pointer one of a program's own thread-local variables is.
// It does not serve a library's, whose place the loader chooses.
func ThreadLocal(program *elf.File, variable elf.Symbol) (offset int64, ok bool) {
	block := program.Segment(stdelf.PT_TLS)
	if block == nil || variable.Type != stdelf.STT_TLS {
		return 0, false
	}
	// The linker keeps the block's address the same, modulo its alignment.
	misalignment := max(block.Align, 1) - 1
	switch program.Machine {
	case stdelf.EM_X86_64: // the block ends at the thread pointer
		padding := -(block.Addr + block.MemSize) & misalignment
		return int64(variable.Value - block.MemSize - padding), true
	case stdelf.EM_AARCH64: // it follows two words there
		const reserved = 16
		padding := (block.Addr - reserved) & misalignment
		return int64(reserved + padding + variable.Value), true
	default:
		return 0, false
	}
}

// FindInThreadRecord returns where the C library's record of a thread, which holds the values of pthread keys, has a word.
func (m *Memory) FindInThreadRecord(record, word uint64) (offset uint64, ok bool) {
	data := m.Fill(make([]byte, ThreadRecordSize/2), record)
	for at := uint64(0); at < uint64(len(data)) && word != 0; at += 8 {
		if WordAt(data, at) == word {
			return at, true
		}
	}
	return 0, false
}
