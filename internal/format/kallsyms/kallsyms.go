// Package kallsyms names kernel addresses from the list that /proc/kallsyms gives.
package kallsyms

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"iter"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/stack"
)

// The list has no sizes, so a function is taken to reach the next symbol, but never this far.
const maxFunctionSize = 256 << 10

// A Table is a stack.SymbolSource for the kernel. It is not safe for concurrent use.
type Table struct {
	lines   *bufio.Scanner // nil once all are read
	symbols []symbol
	names   []byte
	// The addresses of the kernel's own symbols, as far as they have been read.
	firstOwn, lastOwn uint64
}

// isBuiltIn reports whether an address is the kernel's own, and so keeps its name.
func (t *Table) isBuiltIn(addr uint64) bool {
	t.readPast(addr)
	return t.firstOwn <= addr && addr < t.lastOwn
}

type symbol struct {
	addr       uint64
	start, end uint32 // of its name; equal for a symbol that only ends the function before it
}

// New returns a table that reads the list only as far as it needs to: the kernel takes longer to
// print it than we take to read it.
func New(list io.Reader) *Table {
	lines := bufio.NewScanner(list)
	lines.Buffer(make([]byte, 64<<10), 64<<10)
	return &Table{lines: lines}
}

// Symbols implements stack.SymbolSource.
func (t *Table) Symbols(addr, _ uint64) []stack.Symbol {
	t.readPast(addr)
	i := sort.Search(len(t.symbols), func(i int) bool { return t.symbols[i].addr > addr }) - 1
	if i < 0 || t.symbols[i].start == t.symbols[i].end || addr-t.symbols[i].addr >= maxFunctionSize {
		return nil
	}
	return function(t.names[t.symbols[i].start:t.symbols[i].end], t.symbols[i].addr)
}

func function(symbol []byte, start uint64) []stack.Symbol {
	// What follows a dot is the compiler's mark on a copy or a part of the function.
	name, _, _ := bytes.Cut(symbol, []byte("."))
	return []stack.Symbol{{Function: string(name), Start: start}}
}

// isMark reports whether a symbol in code stands for padding or for the end of a section.
func isMark(name []byte) bool {
	return bytes.HasPrefix(name, []byte("__pfx_")) || bytes.HasSuffix(name, []byte("_etext")) || string(name) == "_einittext"
}

// readPast reads until addr is covered. The kernel's own symbols come first and in order; those
// of modules and eBPF programs follow in any order.
func (t *Table) readPast(addr uint64) {
	inOrder := true
	for t.lines != nil {
		if n := len(t.symbols); inOrder && n > 0 && t.symbols[0].addr <= addr && addr < t.symbols[n-1].addr {
			return
		}
		if !t.lines.Scan() {
			t.lines = nil
			slices.SortStableFunc(t.symbols, func(a, b symbol) int { return cmp.Compare(a.addr, b.addr) })
			return
		}
		line := t.lines.Bytes()
		inModule := bytes.IndexByte(line, '\t') >= 0
		inOrder = inOrder && !inModule
		t.add(line)
		if inOrder && len(t.symbols) > 0 {
			t.firstOwn, t.lastOwn = t.symbols[0].addr, t.symbols[len(t.symbols)-1].addr
		}
	}
}

// An entry is one line of a list.
type entry struct {
	addr       uint64 // 0 for a reader without the right to see addresses
	name       []byte
	isFunction bool
}

func parseLine(line []byte) (_ entry, ok bool) {
	line, _, _ = bytes.Cut(line, []byte("\t")) // a module's name may follow
	hex, rest, _ := bytes.Cut(line, []byte(" "))
	addr, err := strconv.ParseUint(string(hex), 16, 64)
	if err != nil || len(rest) < 3 {
		return entry{}, false
	}
	name := rest[2:]
	return entry{addr, name, strings.IndexByte("tTwW", rest[0]) >= 0 && !isMark(name)}, true
}

func (t *Table) add(line []byte) {
	e, ok := parseLine(line)
	addr := e.addr
	if !ok || addr == 0 {
		return
	}
	s := symbol{addr: addr, start: uint32(len(t.names))}
	if e.isFunction {
		t.names = append(t.names, e.name...)
	}
	s.end = uint32(len(t.names))
	if n := len(t.symbols); n > 0 && t.symbols[n-1].addr == addr {
		// Of several names for one address, the kernel lists first the one that it would print.
		if last := &t.symbols[n-1]; last.start == last.end {
			*last = s
		}
		return
	}
	t.symbols = append(t.symbols, s)
}

// Address returns the address of a symbol in a list, or 0.
func Address(list io.Reader, name string) uint64 {
	for lines := bufio.NewScanner(list); lines.Scan(); {
		if e, ok := parseLine(lines.Bytes()); ok && string(e.name) == name {
			return e.addr
		}
	}
	return 0
}

// Functions yields the name of each function in a list.
func Functions(list io.Reader) iter.Seq[string] {
	return func(yield func(string) bool) {
		for lines := bufio.NewScanner(list); lines.Scan(); {
			if e, _ := parseLine(lines.Bytes()); e.isFunction && !yield(string(e.name)) {
				return
			}
		}
	}
}
