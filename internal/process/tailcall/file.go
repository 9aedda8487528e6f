package tailcall

import (
	"debug/elf"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/format/interval"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/symbols/symtab"
	"github.com/truestack-dev/truestack/stack"
)

// A file is read only as far as a search leads. Addresses are its own.
type file struct {
	*objfile.Module
	hasDWARF  func() bool
	stubs     func() *symtab.Stubs
	functions map[uint64]*function // by entry; nil where none starts
}

func newFile(m *objfile.Module) *file {
	return &file{
		Module: m, functions: map[uint64]*function{},
		hasDWARF: sync.OnceValue(m.Table().HasDWARF), stubs: sync.OnceValue(func() *symtab.Stubs { return symtab.NewStubs(m.File) }),
	}
}

type function struct {
	file     *file
	parts    []interval.Range
	isStub   bool
	exits    []exit
	hasExits bool // they have been read
}

// An exit is a jump that may be a tail call.
type exit struct {
	end     uint64
	to      symtab.Binding
	isFixed bool
}

func (f *function) holds(addr uint64) bool {
	return slices.ContainsFunc(f.parts, func(r interval.Range) bool { return r.Start <= addr && addr < r.End })
}

func (f *file) hasLine(addr uint64) bool {
	symbols := f.Table().Symbols(addr, 0)
	return len(symbols) > 0 && symbols[0].File != ""
}

// exported also reports whether any of the entries is an ifunc's, which only chooses the function.
func (f *file) exported(name string) (entries []uint64, isChosen bool) {
	for s := range f.File.Exported(name) {
		isChosen = isChosen || s.Type == elf.STT_GNU_IFUNC
		if entry := f.File.FirstInstruction(s.Value); !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return entries, isChosen
}

// isCLibrary reports a file whose ifuncs all lead to leaves, such as the variants of memcpy.
func (f *file) isCLibrary() bool {
	name := path.Base(f.File.Path)
	return strings.HasPrefix(name, "libc.so") || strings.HasPrefix(name, "libm.so")
}

// functionsAt returns none unless one starts at each address.
func (f *file) functionsAt(entries ...uint64) (found []*function) {
	for _, entry := range entries {
		next, isKnown := f.functions[entry]
		if !isKnown {
			next = f.readFunction(entry)
			f.functions[entry] = next
		}
		if next == nil {
			return nil
		}
		found = append(found, next)
	}
	return found
}

func (f *file) readFunction(entry uint64) *function {
	if symtab.InStubs(f.File, entry) {
		start, end, to, ok := f.stubs().At(entry)
		if !ok {
			return nil
		}
		return &function{file: f, parts: []interval.Range{{Start: start, End: end}}, isStub: true, exits: []exit{{end, to, true}}, hasExits: true}
	}
	if parts := f.Table().FunctionAt(entry); parts != nil {
		return &function{file: f, parts: parts}
	}
	return nil
}

// calledBefore returns where the call that ends at an address goes, if that is fixed.
func (f *file) calledBefore(end uint64) (to symtab.Binding, isFixed bool) {
	lengths := []int{4, 2}
	if f.CPU.Convention().CallPushes {
		lengths = []int{5, 6}
	}
	arch.AnyCallEndsAt(f.CPU, f.File, end, lengths, func(call *arch.Inst) bool {
		to, isFixed = f.targetOf(call, end-uint64(call.Len))
		return true
	})
	return to, isFixed
}

func (f *file) targetOf(inst *arch.Inst, addr uint64) (to symtab.Binding, isFixed bool) {
	far, canCallFar := f.CPU.(arch.FarCaller)
	switch {
	case !inst.Indirect:
		return symtab.Binding{Own: inst.Target}, true
	case inst.Target != 0:
		return f.stubs().Slot(f.File, inst.Target)
	case canCallFar:
		to.Own, isFixed = far.FarTarget(f.File, addr)
	}
	return to, isFixed
}

func (f *function) readExits() []exit {
	if f.hasExits {
		return f.exits
	}
	f.hasExits = true
	budget := uint64(1 << 20) // bytes, of all parts
	var inst arch.Inst
	for _, part := range f.parts {
		code := f.file.File.BytesAt(part.Start)
		size := part.End - part.Start
		if size > min(uint64(len(code)), budget) {
			f.exits = append(f.exits, exit{end: part.End})
			continue
		}
		budget -= size
		data := map[uint64]uint8{} // the lengths of constants among the instructions
		for addr := part.Start; addr < part.End; {
			if data[addr] != 0 {
				addr += uint64(data[addr])
				continue
			}
			f.file.CPU.Decode(code[addr-part.Start:], addr, &inst)
			if inst.LiteralLen != 0 {
				data[inst.Literal] = inst.LiteralLen
			}
			if inst.Flow.IsJump() && !inst.Governs {
				f.noteJump(&inst, addr)
			}
			addr += uint64(inst.Len)
			// A retpoline calls into its own middle, and then returns to an address that it has stored.
			if inst.Flow == arch.Call && !inst.Indirect && inst.Target > addr && inst.Target < part.End {
				f.exits = append(f.exits, exit{end: addr})
			}
		}
	}
	return f.exits
}

func (f *function) noteJump(inst *arch.Inst, addr uint64) {
	e := exit{end: addr + uint64(inst.Len)}
	e.to, e.isFixed = f.file.targetOf(inst, addr)
	if e.isFixed && (e.to.Name != "" || e.to.IsChosen || !f.holds(e.to.Own)) || !e.isFixed && f.file.mayLeave(inst, addr) {
		f.exits = append(f.exits, e)
	}
}

// mayLeave takes a jump to an address that is computed.
func (f *file) mayLeave(inst *arch.Inst, addr uint64) bool {
	rule := f.Rule(stack.ExactPC(addr))
	if hasFrame := rule.End == 0 && rule.Via != stack.ViaGuess && rule.CFA != f.CPU.Layout().AtEntry.CFA; hasFrame {
		return false
	}
	// Clang lists no call through memory, even where it says that it lists all.
	return inst.Through == arch.Unknown || !f.Table().RulesOutTailCall(addr, addr+uint64(inst.Len))
}
