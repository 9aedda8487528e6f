package dwarf

import (
	"debug/dwarf"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

// The DW_OP operations that place a variable simply.
const (
	exprAddr         = 0x03
	exprDeref        = 0x06
	exprReg0         = 0x50
	exprBaseReg0     = 0x70
	exprFrameBase    = 0x91
	exprAddrIndex    = 0xa1
	exprGNUAddrIndex = 0xfb
)

// Global returns where the variable that starts at addr is declared. The first call reads every unit.
func (d *Data) Global(addr uint64) Position {
	if d.globals == nil {
		d.globals = map[uint64]ref{}
		for _, offset := range d.main.unitOffsets() {
			if u := d.main.unitAt(offset); u != nil {
				u.withEntries().scanGlobals(d.globals)
			}
		}
	}
	at, found := d.globals[addr]
	if !found {
		return Position{}
	}
	// Variables inherit their names and declarations just as functions do.
	declared := at.unit.function(at.offset, maxLinks)
	return Position{File: declared.DeclFile(), Line: declared.DeclLine}
}

func (u *unit) scanGlobals(globals map[uint64]ref) {
	var e entry
	for r := wire.At(u.info, u.root); r.Len() > 0; {
		offset := r.Pos()
		a := u.next(&r)
		if a == nil {
			continue
		}
		if a.tag != dwarf.TagVariable {
			u.skip(&r, a)
			continue
		}
		u.read(&r, a, &e)
		if e.get(atLocation).class != classBlock {
			continue
		}
		var addr uint64
		expr := wire.NewReader(u.bytes(e.get(atLocation)))
		switch expr.U8() {
		case exprAddr:
			addr = expr.Uint(int(u.addressSize))
		case exprAddrIndex, exprGNUAddrIndex:
			addr = u.address(value{class: classAddressIndex, n: expr.ULEB()})
		}
		if _, taken := globals[addr]; addr != 0 && expr.Len() == 0 && !taken {
			globals[addr] = ref{u, offset}
		}
	}
}

// A Local is a variable or parameter of a function. Unknown numbers are nil.
type Local struct {
	Function, Name string
	Declared       Position
	FrameOffset    *int64 // from the frame base
	Size           *uint64
	TagOffset      *uint64 // what HWASan adds to the frame's tag
}

// Locals returns the variables of the innermost call at addr, and of the calls inlined into that.
func (d *Data) Locals(addr uint64) []Local {
	_, b := d.find(addr)
	if b == nil {
		return nil
	}
	u, start := b.unit, b.calls[b.innermost(addr)].offset
	var locals []Local
	var frameBase []byte
	var e entry
	if u.entryAt(b.calls[0].offset, &e) != nil {
		frameBase = u.bytes(e.get(atFrameBase))
	}
	owners := []string{""} // the function that each open entry belongs to
	for r := wire.At(u.info, start); r.Len() > 0 && (len(owners) > 1 || r.Pos() == start); {
		offset, owner := r.Pos(), owners[len(owners)-1]
		a := u.next(&r)
		if a == nil {
			owners = owners[:len(owners)-1]
			continue
		}
		u.read(&r, a, &e)
		switch {
		case offset == start || a.tag == dwarf.TagInlinedSubroutine && owner != "":
			owner = strings.Clone(u.function(offset, maxLinks).Name)
		case a.tag == dwarf.TagVariable || a.tag == dwarf.TagFormalParameter:
			if owner != "" {
				locals = append(locals, u.local(owner, offset, &e, frameBase))
			}
		case a.tag != dwarf.TagLexDwarfBlock:
			owner = ""
		}
		if a.children {
			owners = append(owners, owner)
		}
	}
	return locals
}

func (u *unit) local(function string, offset uint64, e *entry, frameBase []byte) Local {
	declared := u.function(offset, maxLinks)
	l := Local{Function: function, Name: strings.Clone(declared.Name), Declared: Position{File: declared.DeclFile(), Line: declared.DeclLine}}
	for expr := range u.locations(e.get(atLocation)) {
		l.FrameOffset = frameOffset(expr, frameBase)
		if l.FrameOffset != nil {
			break
		}
	}
	if tag := e.get(atTagOffset); tag.present() {
		l.TagOffset = &tag.n
	}
	typed := u.follow(e.get(atType))
	if origin := u.follow(e.get(atOrigin)); typed.unit == nil && origin.unit != nil && origin.unit.entryAt(origin.offset, e) != nil {
		typed = origin.unit.follow(e.get(atType))
	}
	if size, known := typeSize(typed, maxLinks); known {
		l.Size = &size
	}
	return l
}

func frameOffset(location, frameBase []byte) *int64 {
	r := wire.NewReader(location)
	op := r.U8()
	fromBaseRegister := len(frameBase) == 1 && frameBase[0]-exprReg0 < 32 && op-exprBaseReg0 == frameBase[0]-exprReg0
	if op != exprFrameBase && !fromBaseRegister {
		return nil
	}
	offset := r.SLEB()
	if r.Failed() || r.Len() > 1 || r.Len() == 1 && r.U8() != exprDeref {
		return nil
	}
	return &offset
}

func typeSize(at ref, links int) (size uint64, known bool) {
	u := at.unit
	if u == nil || links == 0 {
		return 0, false
	}
	var e entry
	r := wire.At(u.info, at.offset)
	a := u.next(&r)
	if a == nil {
		return 0, false
	}
	u.read(&r, a, &e)
	if e.get(atByteSize).class == classConstant {
		return e.get(atByteSize).n, true
	}
	target := u.follow(e.get(atType))
	switch a.tag {
	case dwarf.TagPointerType, dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		return uint64(u.addressSize), true
	case dwarf.TagPtrToMemberType:
		if target.unit != nil {
			if member := target.unit.entryAt(target.offset, &e); member != nil && member.tag == dwarf.TagSubroutineType {
				return 2 * uint64(u.addressSize), true
			}
		}
		return uint64(u.addressSize), true
	}
	size, known = typeSize(target, links-1)
	for a.tag == dwarf.TagArrayType && a.children {
		dimension := u.next(&r)
		if dimension == nil {
			break
		}
		u.read(&r, dimension, &e)
		if e.get(atCount).class == classConstant {
			size *= e.get(atCount).n
		} else if upper := e.get(atUpperBound); upper.class == classConstant {
			size *= upper.n - e.get(atLowerBound).n + 1
		} else {
			known = false
		}
	}
	return size, known
}
