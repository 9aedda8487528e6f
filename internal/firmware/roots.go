package firmware

import (
	stdelf "debug/elf"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// findRoots returns the code that nothing has called: where the CPU starts, and what that jumps to.
func (im *Image) findRoots(isBareMetal bool) (roots []span) {
	// Every Zephyr thread starts in z_thread_entry, whose return address is whatever the stack held.
	threadEntry, _ := im.file.LookupSymbol("z_thread_entry")
	sized := []uint64{im.file.FirstInstruction(threadEntry.Value)}
	if isBareMetal && len(im.symbols.functions) > 0 { // without symbols, only analysis can tell where code ends
		roots = im.startUp()
	} else {
		sized = append(sized, im.Entry())
	}
	for _, addr := range sized {
		if function, ok := im.symbols.functions.at(addr); ok && addr != 0 && function.start == addr {
			roots = append(roots, function)
		}
	}
	return roots
}

// startUp leaves out code that start-up jumps to but others enter too, since there it has callers.
func (im *Image) startUp() []span {
	var starts []uint64
	// A linker that is told of no entry point takes the start of the code, which may be the vector table.
	if _, isSized := im.symbols.functions.at(im.Entry()); isSized || im.CPU.Machine() != stdelf.EM_ARM || im.file.Entry&1 == 1 {
		starts = append(starts, im.Entry())
	}
	if reset, ok := im.resetHandler(); ok {
		starts = append(starts, reset)
	}
	shared := map[uint64]bool{}
	for {
		code, entered := im.reachedByJumps(starts, shared)
		entered = slices.DeleteFunc(entered, func(addr uint64) bool { return slices.Contains(starts, addr) })
		before := len(shared)
		for _, addr := range im.enteredFromElsewhere(entered, code) {
			shared[addr] = true
		}
		if len(shared) == before {
			return code
		}
	}
}

// enteredFromElsewhere returns those addresses that any function calls, or that one outside some code jumps to.
func (im *Image) enteredFromElsewhere(addrs []uint64, code []span) (entered []uint64) {
	if len(addrs) == 0 {
		return nil
	}
	for _, function := range im.symbols.functions {
		b := im.bodyOf(function)
		for _, c := range b.calls {
			if slices.Contains(addrs, c.target) {
				entered = append(entered, c.target)
			}
		}
		for _, target := range b.exits {
			if slices.Contains(addrs, target) && !anyContains(code, function.start) {
				entered = append(entered, target)
			}
		}
	}
	return entered
}

// What start-up code and linker scripts call Cortex-M's vector table.
var (
	vectorSymbols  = []string{"_vector_table", "__vector_table", "vector_table", "__isr_vector", "g_pfnVectors", "__Vectors", "__VECTOR_TABLE"}
	vectorSections = []string{".isr_vector", ".vector_table", ".vectors", ".intvec"}
)

// resetHandler looks for the table by those names, and at the lowest address of the image.
func (im *Image) resetHandler() (addr uint64, ok bool) {
	if im.CPU.Machine() != stdelf.EM_ARM {
		return 0, false
	}
	var tables, loaded []uint64
	for _, name := range vectorSymbols {
		if symbol, found := im.file.LookupSymbol(name); found {
			tables = append(tables, symbol.Value&^1)
		}
	}
	for i := range im.file.Sections {
		if s := &im.file.Sections[i]; slices.Contains(vectorSections, s.Name) {
			tables = append(tables, s.Addr)
		} else if s.Flags&stdelf.SHF_ALLOC != 0 && s.Type == stdelf.SHT_PROGBITS && s.Size > 0 {
			loaded = append(loaded, s.Addr)
		}
	}
	if len(loaded) > 0 {
		tables = append(tables, slices.Min(loaded))
	}
	isHandler := func(word uint64) bool { return word&1 == 1 && anyContains(im.text, word-1) }
	for _, table := range tables {
		const alignment = 128
		r := wire.NewReader(im.file.BytesAt(table))
		sp, reset, _, hardFault := r.Uint(4), r.Uint(4), r.Uint(4), r.Uint(4)
		if table%alignment == 0 && sp != 0 && sp%4 == 0 && isHandler(reset) && (hardFault == 0 || isHandler(hardFault)) {
			return reset - 1, true
		}
	}
	return 0, false
}

const maxStartUpSteps = 1 << 16

// reachedByJumps returns the code that runs from some addresses on with no call between, but for what
// is barred. It also returns where that enters other functions or labels.
func (im *Image) reachedByJumps(starts []uint64, barred map[uint64]bool) (code []span, entered []uint64) {
	seen := map[uint64]bool{}
	for pending := slices.Clone(starts); len(pending) > 0; pending = pending[1:] {
		start := pending[0]
		function, isSized := im.symbols.functions.at(start)
		if seen[start] || barred[start] || !anyContains(im.text, start) {
			continue
		}
		// A jump into the middle of another function says nothing of the rest of it.
		if isSized && function.start != start && !slices.Contains(code, function) {
			continue
		}
		end, targets := im.followRun(start, function, seen)
		if !isSized {
			function = span{start, end}
		}
		if !slices.Contains(code, function) {
			code = append(code, function)
		}
		for _, target := range targets {
			if _, isOther := im.symbols.functions.at(target); !function.contains(target) && !barred[target] && (isOther || im.symbols.labels[target]) {
				entered = append(entered, target)
			}
		}
		pending = append(pending, targets...)
	}
	return code, entered
}

// followRun decodes up to the first instruction that does not lead to the next. The function is empty
// for assembly that has no size.
func (im *Image) followRun(addr uint64, function span, seen map[uint64]bool) (end uint64, targets []uint64) {
	values := constants{image: im, known: map[unwind.Reg]uint64{}}
	var inst arch.Inst
	for !seen[addr] && len(seen) < maxStartUpSteps {
		code := im.file.BytesAt(addr)
		if len(code) == 0 {
			break
		}
		seen[addr] = true
		im.CPU.Decode(code, addr, &inst)
		if target, ok := values.target(&inst, code); ok && inst.Flow != arch.Call {
			targets = append(targets, target)
		}
		values.apply(&inst, code, addr)
		addr += uint64(inst.Len)
		_, isInFunction := im.symbols.functions.at(addr)
		leaves := !function.contains(addr) && (isInFunction || function != span{} || im.symbols.labels[addr])
		switch {
		case inst.Flow == arch.Jump, inst.Flow == arch.Return, inst.Flow == arch.Invalid, inst.Resumes:
			return addr, targets
		case leaves && (inst.Flow == arch.Call || inst.Flow == arch.Stop || inst.Padding || function != span{}):
			return addr, targets
		case leaves:
			return addr, append(targets, addr)
		}
	}
	return addr, targets
}
