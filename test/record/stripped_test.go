package record_test

import (
	"debug/elf"
	"fmt"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// With no symbols, frames are named by where their functions start, which the original tells.
func TestStrippedMuslByAddress(t *testing.T) {
	original := testprog.Case(t, "static-musl")
	stripped := original + "-stripped"
	testprog.Run(t, "", "objcopy", "--strip-all", original, stripped)
	file, err := elf.Open(original)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	at := map[string]string{}
	for _, symbol := range symbols {
		at[symbol.Name] = fmt.Sprintf("prog-stripped+%#x", symbol.Value-file.Progs[0].Vaddr)
	}
	run := fmt.Sprintf("^;_start;%s;%s;%s;%s;*;%s;%s", at["libc_start_main_stage2"], at["main"], at["outer"], at["__qsort_r"], at["compare"], at["spin"])
	withEachCapture(t, func(t *testing.T, r *testprog.Recording) { r.Spin(t, stripped).WantShare(t, run, 0.9) })
}
