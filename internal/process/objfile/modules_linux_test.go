package objfile_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/process/processtest"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

type files struct {
	*objfile.Modules
	t        *testing.T
	warnings string
	freed    int
}

func newFiles(t *testing.T) *files {
	f := &files{t: t}
	f.Modules = objfile.NewModules(cpus.Native(), objfile.Options{
		Warn:  func(err error) { f.warnings += err.Error() + "\n" },
		Freed: func() { f.freed++ },
	})
	t.Cleanup(func() { f.Close() })
	return f
}

// open returns the module of a mapping and the address of its function, which must have the given name.
func (f *files) open(mapping capture.Mapping, function string) (*objfile.Module, uint64) {
	f.t.Helper()
	module, err := f.LiveOpener(processtest.Self, time.Now())(mapping)
	if err != nil {
		f.t.Fatal(err)
	}
	addr, _ := module.FunctionNamed(function)
	if got := nameAt(module, addr); got != function {
		f.t.Fatalf("the function is %q, want %s", got, function)
	}
	return module, addr
}

func nameAt(module *objfile.Module, addr uint64) string {
	for _, symbol := range module.Symbols(addr, 0) {
		return symbol.Function
	}
	return ""
}

func TestMappingsOfOneFileShareAModule(t *testing.T) {
	f := newFiles(t)
	path := processtest.Library(t, "first", "-Wl,--build-id=none")
	a, _ := f.open(processtest.Map(t, path), "first")
	b, _ := f.open(processtest.Map(t, path), "first")
	if a != b || f.Count() != 1 {
		t.Errorf("%d files are open", f.Count())
	}
}

func TestInodeWithNewContentsIsANewModule(t *testing.T) {
	f := newFiles(t)
	path := processtest.Library(t, "first")
	mappedAt := time.Now().Add(-time.Minute)
	if err := os.Chtimes(path, time.Time{}, mappedAt.Add(-time.Minute)); err != nil {
		t.Fatal(err)
	}
	mapping := processtest.Map(t, path)
	old, addr := f.open(mapping, "first")
	f.Named(old.Code.Module())
	if err := os.WriteFile(path, []byte(testprog.ReadFile(t, processtest.Library(t, "later"))), 0); err != nil {
		t.Fatal(err)
	}

	f.open(mapping, "later")
	if got := nameAt(old, addr); got != "" || !strings.Contains(f.warnings, "overwritten") {
		t.Errorf("the old code is named %q, with warnings %q", got, f.warnings)
	}
	if _, err := f.LiveOpener(processtest.Self, mappedAt)(mapping); err == nil {
		t.Error("a mapping from before the write gets the new contents")
	}
}

func TestBuildIDIsNotEnoughToShareAModule(t *testing.T) {
	const sameID = "-Wl,--build-id=0x0123456789abcdef"
	f := newFiles(t)
	path := processtest.Library(t, "first", sameID)
	replace := func(function string) *objfile.Module {
		if err := os.Rename(processtest.Library(t, function, sameID), path); err != nil {
			t.Fatal(err)
		}
		module, _ := f.open(processtest.Map(t, path), function)
		return module
	}
	// The old files stay mapped, so each new one has another inode.
	first := replace("first")
	if replace("first") != first {
		t.Error("an equal copy has a module of its own")
	}
	if later := replace("later"); len(later.File.Data) != len(first.File.Data) {
		t.Error("the files differ in size, so the test shows nothing")
	}
}

func TestSweepClosesOnlyWhatIsSpare(t *testing.T) {
	f := newFiles(t)
	spareMapping := processtest.Map(t, processtest.Library(t, "spare"))
	spare, addr := f.open(spareMapping, "spare")
	recent, _ := f.open(processtest.Map(t, processtest.Library(t, "recent")), "recent")
	now := time.Now()
	spare.MarkHeld(now.Add(-time.Hour))
	recent.MarkHeld(now.Add(-time.Second))

	lastName := ""
	f.Sweep(now, func(closing func(*stack.Module) bool) {
		if closing(spare.Code.Module()) && !closing(recent.Code.Module()) {
			lastName = nameAt(spare, addr)
		}
	})
	if lastName != "spare" || f.Count() != 1 || f.freed != 1 {
		t.Errorf("the last name is %q, %d files are open, and tables were freed %d times", lastName, f.Count(), f.freed)
	}
	if again, _ := f.open(spareMapping, "spare"); again == spare {
		t.Error("the inode still leads to the closed module")
	}
}

func TestFreedTablesAreReadAgain(t *testing.T) {
	f := newFiles(t) // with no budget
	module, addr := f.open(processtest.Map(t, processtest.Library(t, "first")), "first")
	before := module.Rule(stack.ExactPC(addr))
	f.FitBudget()
	after := module.Rule(stack.ExactPC(addr))
	if f.freed == 0 || after == before || after.Via != stack.ViaTable || after.CFA != before.CFA || nameAt(module, addr) != "first" {
		t.Errorf("after %d releases, %s has the rule %+v, and had %+v", f.freed, nameAt(module, addr), after, before)
	}
}

func TestInflatedSectionsCountAgainstTheBudget(t *testing.T) {
	const budget = 48 << 20
	path := processtest.Library(t, "first", "-g")
	strs := filepath.Join(t.TempDir(), "strings")
	testprog.Run(t, "", "objcopy", "--dump-section", ".debug_str="+strs, path)
	padded := testprog.WriteFile(t, "padded", testprog.ReadFile(t, strs)+strings.Repeat("\x00", budget))
	testprog.Run(t, "", "objcopy", "--update-section", ".debug_str="+padded, path)
	testprog.Run(t, "", "objcopy", "--compress-debug-sections=zlib", path)
	f := &files{t: t}
	f.Modules = objfile.NewModules(cpus.Native(), objfile.Options{MemoryBudget: budget, Freed: func() { f.freed++ }})
	defer f.Close()
	module, _ := f.open(processtest.Map(t, path), "first")
	runtime.GC()
	f.Named(module.Code.Module())
	if f.freed > 0 {
		t.Fatal("the heap alone is over the budget")
	}
	module.Table().InflateAhead()
	inflated := elf.InflatedBytes()
	f.FitBudget()
	if inflated <= budget || elf.InflatedBytes() != 0 {
		t.Errorf("of %d inflated bytes, %d are left", inflated, elf.InflatedBytes())
	}
}
