// Package process turns an address space's mappings into code that can be unwound and named.
// Nothing in it is safe for concurrent use.
package process

import (
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A Module is one ELF file, with its rules and names. All processes that run the file share it.
type Module struct {
	Code *unwind.Code
	File *elf.File

	owner    *Modules
	opened   fs.FileInfo // nil unless a live process maps the file
	cpu      arch.CPU
	binaries func() []binary // of the runtimes that the file holds
	rules    *fileRules
	symbols  *symbols.Table
	// Whether the file still holds what was mapped is checked once for each run of lookups.
	checked, changed bool
	// When a space last held the module, and when its tables or symbols were last read, if they are loaded.
	heldAt, usedAt time.Time
}

var unreadable = &unwind.Rule{End: stack.EndNoRule}

func (ms *Modules) newModule(file *elf.File, cpu arch.CPU, buildID, root string) *Module {
	options := ms.options.Symbols
	options.Root, options.Warn = root, ms.Warn
	m := &Module{File: file, owner: ms, cpu: cpu, symbols: symbols.New(file, options)}
	m.binaries = sync.OnceValue(func() []binary { return ms.loadBinaries(vm.File{CPU: cpu, ELF: file}, file.Path) })
	m.loadRules()
	base, size := file.Extent()
	m.Code = unwind.NewCode(&stack.Module{Path: file.Path, BuildID: buildID, Base: base, Size: size, Symbols: m}, m)
	return m
}

// loadRules starts afresh with tables that are read when they are needed.
func (m *Module) loadRules() {
	ms, file := m.owner, m.File
	layout := m.cpu.Layout()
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
	m.rules = newFileRules(m.cpu, file, ms.options.BareMetal,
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
	m.usedAt = time.Now()
	m.guard(func() { rule = m.rules.Rule(pc) })
	return rule
}

// Symbols implements stack.SymbolSource. A function with no name is named by where it starts, so
// that its samples merge.
func (m *Module) Symbols(addr, token uint64) (found []stack.Symbol) {
	if !m.checked {
		m.checked = true
		m.changed = m.File.Changed()
		if m.changed {
			m.owner.Warn(fmt.Errorf("%s was overwritten after it ran, so its frames have no names", m.File.Path))
		}
	}
	if m.changed {
		return nil
	}
	if !m.owner.options.NoSymbols {
		found = m.symbols.Symbols(addr, token)
	}
	if len(found) == 0 {
		found = []stack.Symbol{{}}
	}
	if physical := &found[len(found)-1]; physical.Function == "" {
		m.guard(func() { physical.Function = m.nameByStart(addr) })
	}
	return found
}

func (m *Module) nameByStart(addr uint64) string {
	if m.cpu.Planted(m.File, addr) != nil && m.rules.Rule(stack.ExactPC(addr)).Kind == stack.KindSignal {
		return "[signal]"
	}
	start, ok := m.rules.functionStart(addr)
	switch {
	case !ok:
		return ""
	case start == m.File.Entry:
		return "_start"
	default:
		return m.Code.Module().NameAt(start)
	}
}

// FunctionNamed returns the address of the function that a symbol table has under a name.
func (m *Module) FunctionNamed(name string) (addr uint64, ok bool) {
	m.guard(func() {
		if compiled := m.rules.compiled(); compiled != nil {
			addr, ok = compiled.FunctionNamed(name)
		}
		for _, file := range []*elf.File{m.File, m.symbols.DebugFile()} {
			if file != nil && !ok {
				symbol, found := file.LookupSymbol(name)
				addr, ok = symbol.Value, found
			}
		}
	})
	return addr, ok
}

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

// Release frees the debug data that naming a module's frames has decoded. Later lookups still work.
func Release(module *stack.Module) {
	if m, ok := ModuleOf(module); ok {
		m.symbols.Release()
		m.checked = false
	}
}
