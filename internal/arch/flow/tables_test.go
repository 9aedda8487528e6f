package flow_test

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

var files = flag.String("files", "", "compare the analysis with the tables of these comma-separated `files` instead")

var everywhere = flag.Bool("everywhere", false, "compare at every instruction, even where tables need hold only at calls")

// A tally counts instructions by how their analysed rule compares with the table's.
type tally struct {
	same, otherRegister, unsure, differ int
	examples                            []string // the first difference in each function
}

func (t tally) total() int { return t.same + t.otherRegister + t.unsure + t.differ }

func (t tally) String() string {
	percent := func(n int) float64 { return 100 * float64(n) / float64(t.total()) }
	return fmt.Sprintf("%d instructions: %.3f%% the same, %.3f%% by another register, %.3f%% unsure, %d differ in %d functions %s",
		t.total(), percent(t.same), percent(t.otherRegister), percent(t.unsure), t.differ, len(t.examples),
		strings.Join(t.examples[:min(14, len(t.examples))], ""))
}

// The fields of an unwind.Recipe.
const (
	base = iota
	register
	load
	offset
	expression
)

func field(r *unwind.Recipe, i int) reflect.Value { return reflect.ValueOf(r).Elem().Field(i) }

func savedAt(rule *unwind.Rule, reg unwind.Reg) (unwind.Saved, bool) {
	for _, saved := range rule.Saved {
		if saved.Reg == reg {
			return saved, true
		}
	}
	return unwind.Saved{}, false
}

func sameBase(a, b *unwind.Recipe) bool {
	return field(a, expression).IsNil() && field(b, expression).IsNil() && field(a, load).Bool() == field(b, load).Bool() &&
		field(a, base).Uint() == field(b, base).Uint() && field(a, register).Uint() == field(b, register).Uint()
}

func difference(got, want *unwind.Rule) string {
	if got.End != want.End {
		return fmt.Sprintf("ends with %q, not %q", got.End, want.End)
	}
	if sameBase(&got.CFA, &want.CFA) && got.CFA != want.CFA {
		return fmt.Sprintf("CFA at %d, not %d", field(&got.CFA, offset).Int(), field(&want.CFA, offset).Int())
	}
	if sameBase(&got.Return, &want.Return) && got.Return != want.Return {
		return "the return address is elsewhere"
	}
	for _, saved := range got.Saved {
		if other, ok := savedAt(want, saved.Reg); ok && !other.Popped && sameBase(&saved.Recipe, &other.Recipe) && saved.Recipe != other.Recipe {
			return fmt.Sprintf("register %d is elsewhere", saved.Reg)
		}
	}
	return ""
}

// compare asks for a rule at each instruction that the file's table describes.
func compare(cpu arch.CPU, file *elf.File, table *cfi.Table, rule func(fde cfi.FDE, pc stack.PC) *unwind.Rule) tally {
	var result tally
	var inst arch.Inst
	isData := flow.ELF(file).Data
	for i := range table.Len() {
		fde, _ := table.At(i)
		shown := false
		for addr := fde.Start; addr < fde.End; addr += uint64(inst.Len) {
			cpu.Decode(file.BytesAt(addr), addr, &inst)
			want := fde.Rule(addr)
			if isData != nil && isData(addr) != 0 {
				inst.Len = int(isData(addr) - addr)
				continue
			}
			// Elsewhere the tables hold only at calls.
			pc := stack.ExactPC(addr)
			if !cpu.Convention().ExactTables && !*everywhere {
				pc = stack.ReturnAddress(addr + uint64(inst.Len))
				if inst.Flow != arch.Call {
					continue
				}
			}
			if inst.Padding || inst.Flow == arch.Stop || want == nil || want.End != 0 || want.Interrupted || fde.Start == file.Entry {
				continue
			}
			switch got := rule(fde, pc); {
			case got == nil || got.Via == stack.ViaGuess:
				result.unsure++
				if os.Getenv("UNSURE") != "" && !shown {
					result.examples, shown = append(result.examples, fmt.Sprintf("\n\t%#x in %#x: unsure", addr, fde.Start)), true
				}
			case difference(got, want) != "":
				result.differ++
				if !shown {
					result.examples = append(result.examples, fmt.Sprintf("\n\t%#x in %#x: %s", addr, fde.Start, difference(got, want)))
				}
				shown = true
			case sameBase(&got.CFA, &want.CFA):
				result.same++
			default:
				result.otherRegister++
			}
		}
	}
	return result
}

// The compiler's own tables are the truth here, and the analysis is kept from seeing them.
func TestAgreesWithTables(t *testing.T) {
	paths := []string{"/usr/lib/x86_64-linux-gnu/libsqlite3.so.0", "/usr/lib/x86_64-linux-gnu/liblzma.so.5", "/usr/lib/x86_64-linux-gnu/libstdc++.so.6"}
	if *files != "" {
		paths = strings.Split(*files, ",")
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			testprog.Missing(t, path+" is not installed")
		}
		file, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		withSymbols := flow.ELF(file)
		bare := flow.Module{Entry: file.Entry, NeverReturns: withSymbols.NeverReturns}
		cpu, err := cpus.Of(file)
		if err != nil {
			t.Fatal(err)
		}
		table, _ := cfi.DebugFrame(cpu.Layout(), file)
		if table == nil {
			table = cfi.EHFrame(cpu.Layout(), file)
		}
		bounded := flow.ELF(file, func() *cfi.Table { return table })
		for name, module := range map[string]flow.Module{"symbols": withSymbols, "bytes": bare, "bounds": bounded} {
			analyzer := flow.New(cpu, file, module)
			result := compare(cpu, file, table, func(_ cfi.FDE, pc stack.PC) *unwind.Rule { return analyzer.Rule(pc) })
			t.Logf("%s from %s: %v", path, name, result)
			mostUnsure := 1.0
			if name == "bytes" && strings.Contains(path, "libstdc++") { // it has 1.07%, as docs/accuracy.md says
				mostUnsure = 1.1
			}
			if result.differ > 0 || 100*float64(result.unsure) > mostUnsure*float64(result.total()) {
				t.Errorf("%s from %s: want no difference and at most %g%% unsure", path, name, mostUnsure)
			}
		}
	}
}
