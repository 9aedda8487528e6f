package process_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/process/processtest"
	"github.com/truestack-dev/truestack/internal/runtime/known"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const base = 0x7000_0000

type machine struct {
	*objfile.Modules
	t        *testing.T
	warnings []string
}

func newMachine(t *testing.T) *machine {
	m := &machine{t: t}
	m.Modules = objfile.NewModules(cpus.Native(), objfile.Options{Warn: func(err error) { m.warnings = append(m.warnings, err.Error()) }})
	t.Cleanup(func() { m.Close() })
	return m
}

func (m *machine) newSpace() *process.Space {
	return process.NewSpace(m.Modules, 0, bytes.NewReader(nil))
}

// library returns a mapping at base, and the address of its function there.
func (m *machine) library(function string) (capture.Mapping, uint64) {
	mapping := processtest.Map(m.t, processtest.Library(m.t, function))
	mapping.Start, mapping.End = base, base+mapping.End-mapping.Start
	module, err := m.open(mapping)
	if err != nil {
		m.t.Fatal(err)
	}
	addr, _ := module.FunctionNamed(function)
	return mapping, base + addr
}

func (m *machine) open(mapping capture.Mapping) (*objfile.Module, error) {
	return m.LiveOpener(processtest.Self, time.Now())(mapping)
}

// nameAt returns the function or else the module, and "" for what is not code.
func nameAt(space *process.Space, addr, time uint64) string {
	code, ok := space.Lookup(addr, time)
	if !ok {
		return ""
	}
	location := stack.Location{PC: stack.ExactPC(addr), Module: code.Code.Module(), Bias: code.Bias}
	for _, symbol := range location.Symbols() {
		return symbol.Function
	}
	return location.Module.Path
}

func TestReusedAddressIsNamedByItsTime(t *testing.T) {
	m := newMachine(t)
	first, addr := m.library("first")
	later, _ := m.library("later")
	space := m.newSpace()
	space.AddMapping(first, 10, m.open)
	child := m.newSpace()
	child.Inherit(space)
	space.AddMapping(later, 20, m.open)
	space.AddMapping(capture.Mapping{Start: first.Start, End: first.End}, 30, m.open)
	space.Clear(40)

	for time, want := range map[uint64]string{9: "", 10: "first", 19: "first", 20: "later", 30: "[anon]", 40: ""} {
		if got := nameAt(space, addr, time); got != want {
			t.Errorf("at %d the code is %q, want %q", time, got, want)
		}
	}
	if got := nameAt(child, addr, 40); got != "first" {
		t.Errorf("the child's code is %q", got)
	}
}

func TestUnreadCodeIsStillCode(t *testing.T) {
	for _, c := range []struct {
		err      error
		kind     stack.Kind
		warnings int
	}{{errors.New("it is gone"), stack.KindNative, 1}, {elf.ErrNotELF, stack.KindJIT, 0}} {
		m := newMachine(t)
		space := m.newSpace()
		for time := range uint64(2) {
			space.AddMapping(capture.Mapping{Start: base, End: base + 4096, Path: "/code (deleted)"}, time, func(capture.Mapping) (*objfile.Module, error) { return nil, c.err })
		}
		code, ok := space.Map.Lookup(base, 1)
		if !ok || code.Code.Module().Path != "/code" {
			t.Fatalf("%v: the code is %+v", c.err, code)
		}
		if rule := code.Code.Rule(stack.ExactPC(0)); rule.Kind != c.kind || rule.Via != stack.ViaGuess {
			t.Errorf("%v: the rule is %+v", c.err, rule)
		}
		if len(m.warnings) != c.warnings {
			t.Errorf("%v: the warnings are %q", c.err, m.warnings)
		}
	}
}

func TestOnlyMappedFilesAreHeld(t *testing.T) {
	m := newMachine(t)
	first, _ := m.library("first")
	later, _ := m.library("later")
	space := m.newSpace()
	space.AddMapping(first, 10, m.open)
	space.AddMapping(later, 20, m.open)
	space.MarkHeld() // samples may still have referred to the first
	between := time.Now()
	space.MarkHeld()

	const spareTime = time.Minute
	m.Sweep(between.Add(spareTime), func(func(*stack.Module) bool) {})
	code, _ := space.Lookup(base, 20)
	if module, _ := objfile.ModuleOf(code.Code.Module()); m.Count() != 1 || module.File.Changed() {
		t.Errorf("%d files are open, want only the one that is mapped", m.Count())
	}
}

// An interpreter is a runtime, its binary and its instance, in each file that has the function "interpret".
type interpreter struct {
	unwind.Host
	loop   vm.Span
	events *strings.Builder
}

func (i interpreter) Load(file vm.File) (vm.Binary, error) {
	if file.Generated {
		return nil, nil
	}
	symbol, ok := file.ELF.LookupSymbol("interpret")
	if !ok {
		return nil, nil
	}
	i.events.WriteString("load ")
	i.loop = vm.Span{Start: symbol.Value, End: symbol.Value + symbol.Size}
	return i, nil
}

func (i interpreter) Attach(_ *vm.Target, mapped vm.Mapped) vm.Instance {
	i.events.WriteString("attach ")
	i.loop = vm.Span{Start: i.loop.Start + mapped.Bias, End: i.loop.End + mapped.Bias}
	return i
}

func (i interpreter) Hosts() []vm.Hosted { return []vm.Hosted{{Span: i.loop, Host: i}} }

func (i interpreter) Close() error {
	i.events.WriteString("close ")
	return nil
}

func register(t *testing.T, runtime vm.Runtime) {
	usual := known.Runtimes
	known.Runtimes = []vm.Runtime{runtime}
	t.Cleanup(func() { known.Runtimes = usual })
}

func TestRuntimeIsLoadedForAFileAndAttachedForAProgram(t *testing.T) {
	var events strings.Builder
	register(t, interpreter{events: &events})
	m := newMachine(t)
	mapping, _ := m.library("interpret")
	space := m.newSpace()
	space.AddMapping(mapping, 10, m.open)
	space.AddMapping(mapping, 20, m.open)
	space.Clear(30)
	space.AddMapping(mapping, 30, m.open)
	if got := events.String(); got != "load attach close attach " {
		t.Errorf("the runtime saw: %s", got)
	}
}

func TestSuccessorOfAnInterpreterHostsNothing(t *testing.T) {
	register(t, interpreter{events: &strings.Builder{}})
	m := newMachine(t)
	mapping, addr := m.library("interpret")
	successor, successorAddr := m.library("successor")
	if successorAddr != addr {
		t.Fatal("the functions are at different addresses, so the test shows nothing")
	}
	space := m.newSpace()
	isHost := func(addr, time uint64) bool {
		code, _ := space.Lookup(addr, time)
		return code.Code.Rule(stack.ExactPC(addr-code.Bias)).Host != nil
	}
	space.AddMapping(mapping, 10, m.open)
	if !isHost(addr, 10) || isHost(addr-1, 10) {
		t.Error("the host is not just the interpreter's loop")
	}
	space.AddMapping(successor, 20, m.open)
	if isHost(addr, 20) {
		t.Error("the successor is taken for the interpreter")
	}
}
