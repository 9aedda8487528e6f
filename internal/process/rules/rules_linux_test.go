package rules_test

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/process/processtest"
	"github.com/truestack-dev/truestack/internal/process/rules"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// ownTables describe all of a file.
type ownTables struct{ vm.Compiled }

func (ownTables) Rule(stack.PC) *unwind.Rule               { return &unwind.Rule{Via: stack.ViaRuntime} }
func (ownTables) FunctionStart(addr uint64) (uint64, bool) { return addr, true }

func TestSourcesAreAskedInOrderOfTrust(t *testing.T) {
	cpu := cpus.Native()
	file, err := elf.Open(processtest.Library(t, "caller"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	function, _ := file.LookupSymbol("caller")
	ehFrame := cfi.EHFrame(cpu.Layout(), file)

	for _, c := range []struct {
		compiled vm.Compiled
		table    *cfi.Table
		want     stack.Via
	}{{ownTables{}, ehFrame, stack.ViaRuntime}, {nil, ehFrame, stack.ViaTable}, {nil, nil, stack.ViaAnalysis}} {
		r := rules.New(cpu, file, false, func() vm.Compiled { return c.compiled }, func() *cfi.Table { return c.table })
		if got := r.HasTable(function.Value); got != (c.want == stack.ViaTable) {
			t.Errorf("with rules from %v, HasTable is %v", c.want, got)
		}
		calls := 0
		for addr := function.Value + 1; addr < function.Value+function.Size; addr++ {
			rule := r.Rule(stack.ReturnAddress(addr))
			if rule.NoCall {
				continue
			}
			calls++
			if rule.Via != c.want {
				t.Errorf("the call's rule is from %v, want %v", rule.Via, c.want)
			}
		}
		if calls != 1 {
			t.Errorf("with rules from %v, %d addresses pass for the function's one return address", c.want, calls)
		}
	}
}
