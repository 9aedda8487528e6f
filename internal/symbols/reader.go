package symbols

import (
	"cmp"
	stdelf "debug/elf"
	"fmt"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/symbols/source"
	"github.com/truestack-dev/truestack/internal/symbols/symtab"
)

// A reader answers from a file's own tables, and holds all that Release frees.
type reader struct {
	table  *Table
	golang *goTable // nil without Go code

	native     bool // the fields below are loaded
	debug      *dwarf.Data
	debugFiles []*elf.File
	code, data *symtab.Table
	stubs      *symtab.Stubs

	inlined   []*source.Function // by the ID of the DWARF function
	physical  map[physicalKey]*source.Function
	latest    []physicalAnswer // by the symbol's low bits: nearly always there is only one, which spares the map
	namesakes source.Namesakes
	scratch   []dwarf.Frame
}

type physicalAnswer struct {
	symbol   symtab.Match
	declared *dwarf.Function
	function *source.Function
}

type physicalKey struct {
	symbol   symtab.Match
	declared int32 // the ID of the DWARF function, or -1
}

func (t *Table) localDebugFile() *elf.File {
	if !t.soughtLocal {
		t.soughtLocal = true
		if !dwarf.Present(t.file) {
			t.local = t.finder.Separate()
		}
	}
	return t.local
}

// withDWARF returns the file that has the most to say: the program itself or its debug file.
func (t *Table) withDWARF() *elf.File {
	best := cmp.Or(t.localDebugFile(), t.file)
	if !t.soughtRemote && !dwarf.Present(best) {
		t.remote, t.soughtRemote = t.finder.Remote(), true
	}
	return cmp.Or(t.remote, best)
}

func (t *Table) load() *reader {
	if t.reader == nil {
		t.reader = &reader{table: t}
		t.reader.golang = t.loadGoTable()
	}
	return t.reader
}

func (r *reader) loadNative() {
	if r.native {
		return
	}
	r.native, r.physical, r.namesakes = true, map[physicalKey]*source.Function{}, source.Namesakes{}
	t := r.table
	best := t.withDWARF()
	switch {
	case !dwarf.Present(best):
	case best.Type == stdelf.ET_REL:
		t.warn(fmt.Errorf("%s is not linked yet, so only its symbol table is read", best.Path))
	default:
		r.debug = dwarf.New(best, &t.finder, t.inflater, t.warn)
	}
	if best != t.file {
		r.debugFiles = append(r.debugFiles, best)
	}
	if full := best.SymbolTable(stdelf.SHT_SYMTAB); full.Len() == 0 {
		r.debugFiles = append(r.debugFiles, t.finder.Mini())
	}
	r.code = symtab.New(symtab.Code, t.file, r.debugFiles...)
}

func (r *reader) close() {
	if r.debug != nil {
		r.debug.Close()
	}
}

func (r *reader) appendFrames(frames []source.Frame, addr uint64) []source.Frame {
	if r.golang != nil {
		if named, ok := r.golang.appendFrames(frames, addr); ok {
			return named
		}
	}
	r.loadNative()
	symbol := r.code.Find(addr)
	if symbol == symtab.None && symtab.InStubs(r.table.file, addr) {
		if name, start := r.loadStubs().Name(addr, r.code); name != "" {
			frames = append(frames, source.Frame{Function: source.NewFunction(name, nil), Start: start})
		}
		return frames
	}
	r.scratch = r.scratch[:0]
	if r.debug != nil {
		r.scratch = r.debug.AppendFrames(r.scratch, addr)
	}
	if len(r.scratch) == 0 {
		if symbol == symtab.None {
			return frames
		}
		r.scratch = append(r.scratch, dwarf.Frame{})
	}
	last := len(r.scratch) - 1
	for _, f := range r.scratch[:last] {
		frames = append(frames, source.Frame{Function: r.inlinedFunction(f.Function), Start: f.Start, Position: f.Position})
	}
	outer := r.scratch[last]
	frame := source.Frame{Function: r.physicalFunction(symbol, outer.Function), Start: outer.Start, Position: outer.Position}
	if symbol != symtab.None {
		frame.Start, _ = r.code.Extent(symbol)
	}
	return append(frames, frame)
}

// bounds returns every address at which the frames can change.
func (r *reader) bounds() []uint64 {
	r.loadNative()
	bounds := r.loadStubs().AppendBounds(r.code.AppendBounds(nil))
	for i := range r.table.file.Sections {
		s := &r.table.file.Sections[i]
		bounds = append(bounds, s.Addr, s.Addr+s.Size)
	}
	if r.golang != nil {
		bounds = r.golang.AppendBounds(bounds)
	}
	if r.debug != nil {
		bounds = r.debug.AppendBounds(bounds)
	}
	return bounds
}

func (r *reader) loadStubs() *symtab.Stubs {
	if r.stubs == nil {
		r.stubs = symtab.NewStubs(r.table.file)
	}
	return r.stubs
}

func (r *reader) inlinedFunction(declared *dwarf.Function) *source.Function {
	if missing := declared.ID + 1 - len(r.inlined); missing > 0 {
		r.inlined = append(r.inlined, make([]*source.Function, missing)...)
	}
	if r.inlined[declared.ID] == nil {
		r.inlined[declared.ID] = r.namesakes.Add(source.NewFunction("", declared))
	}
	return r.inlined[declared.ID]
}

// physicalFunction names the function that holds the code by its symbol, where it has one. That is
// the name that its callers use, and debug data may lack the mangled name.
func (r *reader) physicalFunction(symbol symtab.Match, declared *dwarf.Function) *source.Function {
	if symbol == symtab.None {
		return r.findPhysical(symbol, declared)
	}
	const mostLatest = 1 << 13
	slot := int(symbol) % mostLatest
	if missing := slot + 1 - len(r.latest); missing > 0 {
		r.latest = append(r.latest, make([]physicalAnswer, missing)...)
	}
	latest := &r.latest[slot]
	if latest.function == nil || latest.symbol != symbol || latest.declared != declared {
		*latest = physicalAnswer{symbol, declared, r.findPhysical(symbol, declared)}
	}
	return latest.function
}

func (r *reader) findPhysical(symbol symtab.Match, declared *dwarf.Function) *source.Function {
	key, declaredName := physicalKey{symbol, -1}, ""
	if declared != nil {
		key.declared = int32(declared.ID)
	}
	if f := r.physical[key]; f != nil {
		return f
	}
	if declared != nil {
		declaredName = declared.Name
		if source.IsMangled(declared.Linkage) {
			declaredName = declared.Linkage
		}
	}
	var name string
	if symbol != symtab.None {
		name = r.code.Name(symbol, declaredName)
	}
	r.physical[key] = r.namesakes.Add(source.NewFunction(name, declared))
	return r.physical[key]
}
