package objfile

import (
	"fmt"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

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
	if token >= unwind.TokenReplaced {
		found = m.markGlue(found, token)
	}
	if physical := &found[len(found)-1]; physical.Function == "" {
		m.guard(func() { physical.Function = m.nameByStart(addr) })
	}
	return found
}

func (m *Module) nameByStart(addr uint64) string {
	if m.CPU.Planted(m.File, addr) != nil && m.rules.Rule(stack.ExactPC(addr)).Kind == stack.KindSignal {
		return marks.SignalFrame
	}
	start, ok := m.rules.FunctionStart(addr)
	switch {
	case !ok:
		return ""
	case start == m.File.Entry:
		return marks.EntryPoint
	default:
		return m.Code.Module().NameAt(start)
	}
}

// IsNamed reports whether its frames get names: they are wanted, and the file is still the one that ran.
func (m *Module) IsNamed() bool { return !m.owner.options.NoSymbols && !m.changed && !m.File.Changed() }

// Table returns its symbols.
func (m *Module) Table() *symbols.Table { return m.symbols }

// FunctionStart returns the start of the function that holds an address, as the unwind tables have it.
func (m *Module) FunctionStart(addr uint64) (start uint64, ok bool) {
	m.guard(func() { start, ok = m.rules.FunctionStart(addr) })
	return start, ok
}

// FunctionNamed returns the address of the function that a symbol table has under a name.
func (m *Module) FunctionNamed(name string) (addr uint64, ok bool) {
	m.guard(func() {
		if compiled := compiledOf(m.binaries()); compiled != nil {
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

// Release frees the debug data that naming a module's frames has decoded. Later lookups still work.
func Release(module *stack.Module) {
	if m, ok := ModuleOf(module); ok {
		m.symbols.Release()
		m.checked = false
	}
}
