package objfile

import (
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// markGlue takes the symbols of an interpreter's native frame, in a stack that has its language's frames too.
func (m *Module) markGlue(symbols []stack.Symbol, token uint64) []stack.Symbol {
	if token == unwind.TokenReplaced {
		symbols = symbols[len(symbols)-1:]
	}
	for _, b := range m.binaries() {
		glued, ok := b.Binary.(vm.Glued)
		if !ok {
			continue
		}
		for i := range symbols {
			// In a stripped file, that it calls the loop is all that tells.
			isNamelessGlue := token == unwind.TokenCallsReplaced && symbols[i].Function == ""
			if token == unwind.TokenReplaced || isNamelessGlue || glued.IsGlue(symbols[i].Function) {
				symbols[i].Wrapper = true
				symbols[i].Glue = true
			}
		}
	}
	return symbols
}
