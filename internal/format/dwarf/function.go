package dwarf

import (
	"debug/dwarf"
	"math"

	"github.com/truestack-dev/truestack/internal/format/interval"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// maxLinks is how far a chain of origins, declarations or types is followed. It ends cycles.
const maxLinks = 16

// A Function is a function of the source. All its inlined copies in one unit share it.
// Its names lie in the debug data, so copy those that must outlive it.
type Function struct {
	ID       int // counts from 0, for tables of the caller's own
	Name     string
	Linkage  string
	DeclLine uint32

	declFile    ref // a unit, and an index in its table of files
	declaration ref // the entry that has the name, and so stands in the function's scope
}

// DeclFile returns the file that declares the function.
func (f *Function) DeclFile() string {
	if f.declFile.unit == nil {
		return ""
	}
	return f.declFile.unit.home().lineTable().fileName(f.declFile.offset)
}

func (e *entry) describesFunction() bool {
	return e.has&(1<<atName|1<<atLinkageName|1<<atDeclFile|1<<atDeclLine) != 0
}

// plainOrigin returns the entry in the same unit that this one adds nothing to, or 0.
func (e *entry) plainOrigin() uint32 {
	if origin := e.get(atOrigin); origin.class == classUnitRef && origin.n <= math.MaxUint32 && !e.describesFunction() {
		return uint32(origin.n)
	}
	return 0
}

// function returns what the entry at an offset, and those that it completes, say of a function.
func (u *unit) function(offset uint64, links int) *Function {
	if f := u.functions[offset]; f != nil {
		return f
	}
	var e entry
	if u.entryAt(offset, &e) == nil {
		u.object.damaged("function", offset, errCut)
		e.has = 0
	}
	var f Function
	link := e.get(atOrigin)
	if !link.present() {
		link = e.get(atSpecification)
	}
	if origin := u.follow(link); origin.unit != nil && links > 0 {
		inherited := origin.unit.function(origin.offset, links-1)
		if !e.describesFunction() {
			return inherited
		}
		f = *inherited
	}
	if name := u.borrow(e.get(atName)); name != "" {
		f.Name = name
		if f.declaration.unit == nil {
			f.declaration = ref{u, offset}
		}
	}
	if linkage := u.borrow(e.get(atLinkageName)); linkage != "" {
		f.Linkage = linkage
	}
	if file := e.get(atDeclFile); file.present() {
		f.declFile = ref{u, file.n}
	}
	if line := e.get(atDeclLine); line.present() {
		f.DeclLine = uint32(line.n)
	}
	f.ID = u.object.data.functionCount
	u.object.data.functionCount++
	if u.functions == nil {
		u.functions = map[uint64]*Function{}
	}
	u.functions[offset] = &f
	return &f
}

// Qualified returns the name with the namespaces, types and functions around it. Compilers give no
// linkage name to some functions, such as gcc to those in an anonymous namespace.
func (f *Function) Qualified() string {
	name, at := f.Name, f.declaration
	for range 4 * maxLinks {
		if at.unit == nil || at.unit.isC() {
			break
		}
		scopes := at.unit.scopeTable()
		i := scopes.First(at.offset - 1)
		if i < 0 {
			break
		}
		var scope string
		scope, at = at.unit.scopeName(scopes[i].Start)
		name = scope + "::" + name
	}
	return name
}

// scopeName names the scope at an offset, and returns the entry that stands in the next one out.
func (u *unit) scopeName(offset uint64) (string, ref) {
	var e entry
	a := u.entryAt(offset, &e)
	f := u.function(offset, maxLinks)
	switch {
	case f.Name != "":
		return f.Name, f.declaration
	case a != nil && a.tag == dwarf.TagNamespace:
		return "(anonymous namespace)", ref{u, offset}
	}
	return "{unnamed type}", ref{u, offset}
}

// scopeTable returns the offsets that each named scope spans, less its closing byte.
func (u *unit) scopeTable() interval.Set {
	if u.scopes != nil {
		return u.scopes
	}
	scopes := []interval.Range{}
	var open []uint64 // for each level, the scope's offset or 0
	for r := wire.At(u.info, u.root); r.Len() > 0; {
		offset := r.Pos()
		a := u.next(&r)
		if a == nil {
			if last := len(open) - 1; last >= 0 {
				if open[last] != 0 {
					scopes = appendRange(scopes, open[last], offset, 0)
				}
				open = open[:last]
			}
			continue
		}
		u.skip(&r, a)
		if !a.children {
			continue
		}
		if !isScope(a) {
			offset = 0
		}
		open = append(open, offset)
	}
	u.scopes = interval.NewSet(scopes)
	return u.scopes
}

func isScope(a *abbrev) bool {
	switch a.tag {
	case dwarf.TagNamespace, dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType, dwarf.TagEnumerationType:
		return true
	}
	return a.tag == dwarf.TagSubprogram
}
