// Package objfile keeps the files that processes run. Each is opened once, shared by all that map it,
// and closed when none has for a while. Only the modules' rules, and Warn, are safe for concurrent use.
package objfile

import (
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/process/rules"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A Module is one ELF file, with its rules and names. All processes that run the file share it.
type Module struct {
	Code *unwind.Code
	File *elf.File
	CPU  arch.CPU

	owner    *Modules
	opened   fs.FileInfo     // nil unless a live process maps the file
	binaries func() []Binary // of the runtimes that the file holds
	rules    *rules.File
	symbols  *symbols.Table
	// Whether the file still holds what was mapped is checked once for each run of lookups.
	checked, changed bool
	heldAt           time.Time // by a space
	// usedAt is the Unix time, in nanoseconds, at which its tables or symbols were last read, or else notLoaded.
	usedAt atomic.Int64
}

const notLoaded = 0

var unreadable = &unwind.Rule{End: stack.EndNoRule}

func (ms *Modules) newModule(file *elf.File, cpu arch.CPU, buildID, root string) *Module {
	options := ms.options.Symbols
	options.Root = root
	options.Warn = ms.Warn
	m := &Module{File: file, owner: ms, CPU: cpu, symbols: symbols.New(file, options)}
	m.binaries = sync.OnceValue(func() []Binary { return ms.LoadBinaries(vm.File{CPU: cpu, ELF: file}, file.Path) })
	m.loadRules()
	base, size := file.Extent()
	m.Code = unwind.NewCode(&stack.Module{Path: file.Path, BuildID: buildID, Base: base, Size: size, Symbols: m}, m)
	return m
}

// ChecksumOf returns that of a source file of the code at addr, if the debug data has it.
func (m *Module) ChecksumOf(path string, addr uint64) ([16]byte, bool) {
	return m.symbols.ChecksumOf(path, addr)
}

// loadRules starts afresh with tables that are read when they are needed.
func (m *Module) loadRules() {
	ms, file := m.owner, m.File
	layout := m.CPU.Layout()
	debugFrame := func(file *elf.File) *cfi.Table {
		if file == nil {
			return nil
		}
		table, err := cfi.DebugFrame(layout, file)
		if err != nil {
			ms.Warn(err)
		}
		return table
	}
	m.rules = rules.New(m.CPU, file, ms.options.BareMetal,
		sync.OnceValue(func() vm.Compiled { return compiledOf(m.binaries()) }),
		sync.OnceValue(func() *cfi.Table { return cfi.EHFrame(layout, file) }),
		sync.OnceValue(func() *cfi.Table { return debugFrame(file) }),
		sync.OnceValue(func() *cfi.Table { return debugFrame(m.symbols.DebugFile()) }),
	)
}

func (m *Module) close() error {
	m.changed, m.checked = true, true
	m.symbols.Close()
	return m.File.Close()
}

// Rule implements unwind.RuleSource.
func (m *Module) Rule(pc stack.PC) *unwind.Rule {
	rule := unreadable
	m.noteUse()
	m.guard(func() { rule = m.rules.Rule(pc) })
	return rule
}

func (m *Module) noteUse() { m.usedAt.Store(time.Now().UnixNano()) }

// HasTable reports whether the module's call frame information covers one of its addresses.
func (m *Module) HasTable(addr uint64) (found bool) {
	m.guard(func() { found = m.rules.HasTable(addr) })
	return found
}

// Binaries returns what the runtimes make of the file.
func (m *Module) Binaries() []Binary { return m.binaries() }

func (m *Module) guard(read func()) {
	if err := mapped.Guard(read); err != nil {
		m.owner.Warn(fmt.Errorf("cannot read %s: %w", m.File.Path, err))
	}
}

// ModuleOf returns the file behind the module of a frame, if that is one that has been read.
func ModuleOf(module *stack.Module) (*Module, bool) {
	m, ok := module.Symbols.(*Module)
	return m, ok
}
