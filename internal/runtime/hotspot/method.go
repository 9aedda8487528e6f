package hotspot

import (
	"regexp"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// A method is what a Method of the JVM held.
type method struct {
	*function
	methodIdentity
	sighting
	native bool
	lines  []line
	tokens map[int32]uint64 // by bytecode index
}

// A methodIdentity tells a method from a later one at the same address.
type methodIdentity struct {
	class          class
	code, codeSize uint64 // of its bytecodes
	nameIndex      uint64
}

// A line starts at a bytecode index. A method's lines are in no particular order.
type line struct{ start, number int32 }

type class struct {
	name string
	// loader is the JVM's name for it. All but its own have a random number in theirs.
	loader string
	// alone says that it can be unloaded while its loader stays, so its like may come back unnoticed.
	alone bool
	// permanent says that it is never unloaded.
	permanent bool
}

// A poolOwner is the class that a constant pool belonged to.
type poolOwner struct {
	class
	sighting
	pool uint64
	file string
}

const bootLoader = "'bootstrap'"

func (c *class) isUnique() bool { return !c.alone && c.loader != "" }

// permanentLoaders are never unloaded.
var permanentLoaders = []string{bootLoader, "'platform'", "'app'"}

// methodAt returns the method that was at addr at the sample, or nil if that cannot be known.
func (r *reader) methodAt(addr uint64) *method {
	before := r.methods[addr]
	if before != nil && r.sampledAt < before.from {
		before = nil
	}
	if before != nil && (before.class.permanent && (r.keepsMethods() || r.ended) || r.covers(&before.sighting, &r.classFrees)) {
		return before
	}
	now, owner := r.readMethod(addr, before)
	if now != nil && now == before {
		r.renew(&now.sighting, r.classesKeptSince())
		r.remember(owner, now.sighting)
		return now
	}
	keptSince := r.confirmClasses()
	switch {
	case r.ended && before != nil && (before.class.permanent || r.covers(&before.sighting, &r.classFrees)):
		return before
	case !r.keptSinceSample(keptSince):
		r.hurry()
		return nil
	case now != nil:
		now.sighting, r.methods[addr] = r.sight(keptSince), now
		r.remember(owner, now.sighting)
	}
	return now
}

// remember keeps a class that has just been read, with the sighting of one of its methods.
func (r *reader) remember(owner *poolOwner, seen sighting) {
	if r.owners[owner.pool] != owner {
		owner.sighting, r.owners[owner.pool] = seen, owner
	}
}

// readMethod returns what is at addr now, or nil. It returns before if that is surely the same.
func (r *reader) readMethod(addr uint64, before *method) (*method, *poolOwner) {
	l, c := r.layout, &r.layout.constMethod
	header := r.mem.Peek(addr, l.method.size)
	constant, native := l.method.constant.in(header), l.method.access.in(header)&accessNative != 0
	flags := l.method.flags.in(header)
	header = r.mem.Peek(constant, c.size)
	if l.method.flags.size == 0 {
		flags = c.flags.in(header)
	}
	id := methodIdentity{code: constant + c.size, codeSize: c.codeSize.in(header), nameIndex: c.name.in(header)}
	end, hasLines := constant+c.words.in(header)*wordSize, c.flags.in(header)&c.hasLineTable != 0
	owner := r.ownerOf(c.pool.in(header))
	id.class = owner.class
	if before != nil && before.methodIdentity == id && id.class.isUnique() {
		return before, owner
	}
	name := r.poolSymbol(owner.pool, id.nameIndex)
	if owner.name == "" || name == "" {
		return nil, owner
	}
	m := &method{methodIdentity: id, native: native}
	m.function = intern(r.names.functions, function{name: externalName(owner.name) + "." + name, file: owner.file, isHidden: flags&r.version.hiddenBit != 0})
	if hasLines {
		m.lines = readLines(r.numbers(r.mem.Span(m.code+m.codeSize, end), 0))
	}
	return m, owner
}

func (r *reader) ownerOf(pool uint64) *poolOwner {
	known := r.owners[pool]
	if known != nil && (known.permanent && r.keepsMethods() || r.covers(&known.sighting, &r.classFrees)) {
		return known
	}
	l := &r.layout.pool
	header := r.mem.Peek(pool, l.size)
	holder, fileIndex := l.holder.in(header), l.sourceFile.in(header)
	owner := &poolOwner{class: r.readClass(holder), pool: pool}
	if known != nil && known.class == owner.class && owner.isUnique() {
		owner.file = known.file
	} else {
		owner.file = r.poolSymbol(pool, fileIndex)
	}
	return owner
}

func (r *reader) readClass(addr uint64) class {
	l := &r.layout.class
	header := r.mem.Peek(addr, vm.MaxPeek)
	name, loaderData := l.name.in(header), l.loaderData.in(header)
	header = r.mem.Peek(loaderData, l.loaderName.offset+wordSize)
	c := class{alone: l.alone.in(header) != 0}
	loaderName, isBoot := l.loaderName.in(header), len(header) > 0 && l.loader.in(header) == 0
	c.name, c.loader = r.symbol(name), bootLoader
	if !isBoot {
		c.loader = r.symbol(loaderName)
	}
	c.permanent = !c.alone && slices.Contains(permanentLoaders, c.loader)
	return c
}

// varyingPart ends the name of a hidden class: its address, and in JDK 17 the number of a lambda.
var varyingPart = regexp.MustCompile(`(?:(\$\$Lambda)\$\d+)?\+0x[0-9a-f]+$`)

// externalName spells a class as Java does, but the same in every run.
func externalName(internal string) string {
	if strings.Contains(internal, "+0x") {
		internal = varyingPart.ReplaceAllString(internal, "$1")
	}
	return strings.ReplaceAll(internal, "/", ".")
}

func readLines(table numbers) (lines []line) {
	const escape = 0xff
	var at line
	for b := table.U8(); b != 0; b = table.U8() {
		if b == escape {
			at.start += table.signed()
			at.number += table.signed()
		} else {
			at.start += int32(b >> 3)
			at.number += int32(b & 7)
		}
		lines = append(lines, at)
	}
	return lines
}

// lineAt returns 0 if the method has no lines. The index -1 is that of a method being entered.
func (m *method) lineAt(index int32) int32 {
	var best line
	index = max(index, 0)
	for _, l := range m.lines {
		if l.start == index {
			return l.number
		}
		if best.start <= l.start && l.start < index {
			best = l
		}
	}
	return best.number
}
