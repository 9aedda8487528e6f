//go:build linux

package golang

import (
	"os"
	"testing"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestFileThatShrinksHasNoFunctions(t *testing.T) {
	path := testprog.WriteFile(t, "copy", testprog.ReadFile(t, "/proc/self/exe"))
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	binary, err := Runtime{}.Load(vm.File{CPU: cpus.Native(), ELF: file})
	if err != nil {
		t.Fatal(err)
	}
	r := &instance{program: binary.(*program)}
	pc, _ := r.program.FunctionNamed("runtime.mcall")
	if !r.Yields(pc) || !r.isRuntimesOwn(pc, "") || r.registersAt(pc, 1, 0).PC.IsReturn() {
		t.Fatal("the whole file does not know mcall")
	}
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	if r.Yields(pc) || r.isRuntimesOwn(pc, "") || !r.registersAt(pc, 1, 0).PC.IsReturn() {
		t.Error("the empty file knows mcall")
	}
}
