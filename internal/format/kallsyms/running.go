package kallsyms

import (
	"bytes"
	"os"
	"strconv"
	"time"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/stack"
)

// RunningList is the path of the list of this machine's kernel.
const RunningList = "/proc/kallsyms"

// ModulePath is the path of the module of all kernel frames.
const ModulePath = "[kernel]"

// Anchor is the symbol whose address is the Base of a kernel's module.
const Anchor = "_text"

// Running describes this machine's kernel well enough to tell later whether a list is still that
// kernel's, and where it was loaded. What cannot be read is left zero.
func Running() *stack.Module {
	notes, _ := os.ReadFile("/sys/kernel/notes")
	kernel := &stack.Module{Path: ModulePath, BuildID: elf.BuildIDOfNotes(notes)}
	if list, err := os.Open(RunningList); err == nil {
		defer list.Close()
		kernel.Base = Address(list, Anchor)
	}
	return kernel
}

// Live is a stack.SymbolSource for this machine's kernel, in which modules and eBPF programs come and go.
type Live struct {
	print       func(addr uint64) []byte // nil if the kernel cannot be asked, and only its list read
	soughtPrint bool
	table       *Table
	readAt      time.Time
}

// Symbols implements stack.SymbolSource. A user who may not see the kernel's addresses gets no names.
func (l *Live) Symbols(addr, _ uint64) []stack.Symbol {
	if !l.soughtPrint {
		l.print, l.soughtPrint = newPrinter(), true
	}
	if l.print != nil {
		if text := l.print(addr); text != nil {
			return parsePrinted(text, addr)
		}
	}
	const fresh = 5 * time.Second
	if l.table == nil || !l.table.isBuiltIn(addr) && time.Since(l.readAt) > fresh {
		list, _ := os.Open(RunningList) // the file closes with the last use of it
		l.table, l.readAt = New(list), time.Now()
	}
	return l.table.Symbols(addr, 0)
}

// parsePrinted reads "name+0x1c/0x40 [module]". An address with no name is printed as a number.
func parsePrinted(text []byte, addr uint64) []stack.Symbol {
	name, rest, _ := bytes.Cut(text, []byte("+0x"))
	hex, _, _ := bytes.Cut(rest, []byte("/"))
	offset, err := strconv.ParseUint(string(hex), 16, 64)
	if err != nil || isMark(name) || offset >= maxFunctionSize {
		return nil
	}
	return function(name, addr-offset)
}
