package kallsyms

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"strconv"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/stack"
)

// RunningList is the path of the list of this machine's kernel.
const RunningList = "/proc/kallsyms"

// Anchor is the symbol whose address is the Base of a kernel's module.
const Anchor = "_text"

// Running describes this machine's kernel well enough to tell later whether a list is still that
// kernel's, and where it was loaded. What cannot be read is left zero.
func Running() *stack.Module {
	notes, _ := os.ReadFile("/sys/kernel/notes")
	kernel := &stack.Module{Path: "[kernel]", BuildID: elf.BuildIDOfNotes(notes)}
	if list, err := os.Open(RunningList); err == nil {
		defer list.Close()
		kernel.Base = Address(list, Anchor)
	}
	return kernel
}

// Address returns the address of a symbol in a list, or 0.
func Address(list io.Reader, name string) uint64 {
	suffix := []byte(" " + name)
	for lines := bufio.NewScanner(list); lines.Scan(); {
		if bytes.HasSuffix(lines.Bytes(), suffix) {
			hex, _, _ := bytes.Cut(lines.Bytes(), []byte(" "))
			addr, _ := strconv.ParseUint(string(hex), 16, 64)
			return addr
		}
	}
	return 0
}
