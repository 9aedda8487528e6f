package objfile

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// An Opaque describes code whose bytes we do not have. By its build ID, a file may be found later.
type Opaque struct {
	Path, BuildID string
	Kind          stack.Kind // KindJIT for memory that a JIT may fill
	CPU           arch.CPU
}

// OpaqueCode stands for code that cannot be read, so that its frames at least say where they are.
func (ms *Modules) OpaqueCode(key Opaque) *unwind.Code {
	code := ms.opaque[key]
	if code == nil {
		rule := *key.CPU.ChainGuess()
		rule.Kind = key.Kind
		module := &stack.Module{Path: key.Path, BuildID: key.BuildID}
		if key.Kind == stack.KindJIT {
			module.Symbols = generated{}
		}
		code = unwind.NewCode(module, opaqueRules{&rule})
		if len(ms.opaque) >= maxRemembered {
			clear(ms.opaque)
		}
		ms.opaque[key] = code
	}
	return code
}

type opaqueRules struct{ rule *unwind.Rule }

func (r opaqueRules) Rule(stack.PC) *unwind.Rule { return r.rule }

// generated is the stack.SymbolSource of memory that a JIT fills, where no reader knows better.
type generated struct{}

func (generated) Symbols(_, _ uint64) []stack.Symbol { return nil }

// IsGenerated reports whether code is the opaque code of memory that a JIT may fill.
func IsGenerated(code *unwind.Code) bool {
	_, ok := code.Module().Symbols.(generated)
	return ok
}
