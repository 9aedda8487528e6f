package hotspot

import (
	"encoding/binary"
	"maps"
	"math"
	"unicode/utf16"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// objects reads the Java heap as it is now. What cannot be read is 0, as null is.
type objects struct {
	*reader
	fields objectFields

	hasNarrowPointers, hasNarrowClasses, hasCompactHeaders bool
	pointerBase, pointerShift, classBase, classShift       uint64
	colors                                                 *colors // nil unless the collector is ZGC
	leavesForwarders                                       bool    // as Shenandoah does, in objects that it has moved

	// classes has only those that are never unloaded.
	classes map[uint64]*javaClass
}

type objectFields struct {
	super, nextClass, mirror, layoutHelper, constants field
	table, count                                      field // of a class's fields; the count only in JDK 17
	firstLoader, nextLoader, loaded                   field
	isCollecting                                      field
}

// A javaClass has the offsets of a class's fields, with those that it inherits.
type javaClass struct {
	name    string
	addr    uint64
	offsets map[string]uint64
	statics map[string]uint64 // from its mirror
}

// heapObjects returns nil if the JVM does not describe its heap, or has none yet.
func (r *reader) heapObjects() *objects {
	if r.soughtObjects || r.layout == nil {
		return r.objects
	}
	s, v := r.structs, r.version
	// A JVM that is starting makes its first class loader only once the heap and the space for classes have their addresses.
	if r.mem.get(0, s.field("ClassLoaderDataGraph::_head")) == 0 {
		return nil
	}
	r.soughtObjects = true
	o := &objects{reader: r, classes: map[uint64]*javaClass{}}
	o.fields = objectFields{
		super: s.field("Klass::_super"), nextClass: s.field("Klass::_next_link"), mirror: s.field("Klass::_java_mirror"),
		layoutHelper: field{offset: s.field("Klass::_layout_helper").offset, size: 4}, constants: s.field("InstanceKlass::_constants"),
		table: s.field(v.fieldTable), count: s.fields["InstanceKlass::_java_fields_count"], isCollecting: s.field(v.isCollecting),
		firstLoader: s.field("ClassLoaderDataGraph::_head"), nextLoader: s.field("ClassLoaderData::_next"), loaded: s.field("ClassLoaderData::_klasses"),
	}
	o.hasNarrowPointers, _ = r.flag("UseCompressedOops")
	o.hasNarrowClasses, _ = r.flag("UseCompressedClassPointers")
	o.hasCompactHeaders, _ = r.flag("UseCompactObjectHeaders")
	o.leavesForwarders, _ = r.flag("UseShenandoahGC")
	static := func(name string) uint64 { return r.mem.get(0, s.field(name)) }
	o.pointerBase, o.pointerShift = static(v.narrowPointers+"_base"), static(v.narrowPointers+"_shift")
	o.classBase, o.classShift = static(v.narrowClasses+"_base"), static(v.narrowClasses+"_shift")
	if usesZ, _ := r.flag("UseZGC"); usesZ {
		o.colors = r.findColors()
		if o.colors == nil {
			return nil
		}
	}
	if s.missing == "" {
		r.objects = o
	}
	return r.objects
}

const headerSize = 16 // at most

// classIn takes the start of an object.
func (o *objects) classIn(header []byte) uint64 {
	const compactShift = 42
	narrow := vm.WordAt(header, wordSize) & math.MaxUint32
	switch {
	case len(header) < headerSize:
		return 0
	case o.hasCompactHeaders:
		narrow = vm.WordAt(header, 0) >> compactShift
	case !o.hasNarrowClasses:
		return vm.WordAt(header, wordSize)
	}
	return o.classBase + narrow<<o.classShift
}

func (o *objects) classOf(object uint64) *javaClass {
	if object == 0 {
		return &javaClass{}
	}
	return o.classAt(o.classIn(o.mem.Peek(object, headerSize)), 0)
}

func (o *objects) classAt(addr uint64, depth int) *javaClass {
	const deepest, mostKept = 64, 4096
	if known := o.classes[addr]; known != nil {
		return known
	}
	read := o.readClass(addr)
	c := &javaClass{name: read.name, addr: addr, offsets: map[string]uint64{}, statics: map[string]uint64{}}
	if read.name == "" || read.name[0] == '[' || depth == deepest {
		return c
	}
	if super := o.mem.get(addr, o.fields.super); super != 0 {
		maps.Copy(c.offsets, o.classAt(super, depth+1).offsets)
	}
	o.addFields(c, read.loader == bootLoader)
	if (read.permanent || o.cannotChange()) && len(o.classes) < mostKept {
		o.classes[addr] = c
	}
	return c
}

// addFields lets only a field of the JDK's own hide an inherited one.
func (o *objects) addFields(c *javaClass, mayHide bool) {
	const isStatic, mostFields = 8, 512
	pool, table := o.mem.get(c.addr, o.fields.constants), o.mem.get(c.addr, o.fields.table)
	add := func(nameIndex, offset, access uint32) {
		name, to := o.poolSymbol(pool, uint64(nameIndex)), c.offsets
		if access&isStatic != 0 {
			to = c.statics
		}
		if _, isInherited := to[name]; mayHide || !isInherited {
			to[name] = uint64(offset)
		}
	}
	const lengthSize = 4
	length := o.mem.Word(table) & math.MaxUint16
	if o.fields.count.size != 0 {
		const rowSize, tagBits = 12, 2
		rows := o.mem.Span(table+lengthSize, table+lengthSize+rowSize*min(o.mem.get(c.addr, o.fields.count), mostFields))
		for ; len(rows) > 0; rows = rows[rowSize:] {
			add(uint32(binary.LittleEndian.Uint16(rows[2:])), binary.LittleEndian.Uint32(rows[8:])>>tagBits, uint32(rows[0]))
		}
		return
	}
	stream := o.numbers(o.mem.Span(table+lengthSize, table+lengthSize+length), 0)
	count, _ := stream.unsigned(), stream.unsigned()
	for range min(count, mostFields) {
		name, _, offset, access, flags := stream.unsigned(), stream.unsigned(), stream.unsigned(), stream.unsigned(), stream.unsigned()
		for _, optional := range []uint32{1 << 0, 1 << 2, 1 << 4} { // an initializer, a generic type, a group
			if flags&optional != 0 {
				stream.unsigned()
			}
		}
		if stream.Failed() {
			return
		}
		add(name, offset, access)
	}
}

// bootClasses finds those of some names that have been loaded.
func (o *objects) bootClasses(names ...string) map[string]*javaClass {
	const mostLoaders, mostClasses = 1 << 20, 1 << 16
	found := map[string]*javaClass{}
	loader := o.mem.get(0, o.fields.firstLoader)
	for range mostLoaders { // the first to be made is the last
		next := o.mem.get(loader, o.fields.nextLoader)
		if next == 0 {
			break
		}
		loader = next
	}
	addr := o.mem.get(loader, o.fields.loaded)
	for left := mostClasses; addr != 0 && left > 0 && len(found) < len(names); left-- {
		name := o.symbol(o.mem.get(addr, o.layout.class.name))
		for _, wanted := range names {
			if name == wanted {
				found[name] = o.classAt(addr, 0)
			}
		}
		addr = o.mem.get(addr, o.fields.nextClass)
	}
	return found
}

// wide follows a pointer of full width.
func (o *objects) wide(pointer uint64) uint64 {
	const forwarded = 3
	switch {
	case o.colors != nil:
		return o.colors.follow(pointer, o.mem.Word)
	case o.leavesForwarders && pointer != 0:
		if mark := o.mem.Word(pointer); mark&forwarded == forwarded && mark != forwarded {
			return mark &^ forwarded
		}
	}
	return pointer
}

// handle follows an OopHandle.
func (o *objects) handle(addr uint64) uint64 { return o.wide(o.mem.Word(o.mem.Word(addr))) }

// pointerIn follows the pointer that some bytes of the heap start with.
func (o *objects) pointerIn(data []byte) uint64 {
	switch {
	case uint64(len(data)) < o.pointerSize():
		return 0
	case !o.hasNarrowPointers:
		return o.wide(binary.LittleEndian.Uint64(data))
	}
	return o.wide(o.widen(binary.LittleEndian.Uint32(data)))
}

func (o *objects) widen(narrow uint32) uint64 {
	if narrow == 0 {
		return 0
	}
	return o.pointerBase + uint64(narrow)<<o.pointerShift
}

func (o *objects) pointerSize() uint64 {
	if o.hasNarrowPointers {
		return 4
	}
	return wordSize
}

// bytesOf gives nil for a field that the object's class lacks.
func (o *objects) bytesOf(object uint64, name string) []byte {
	offset, ok := o.classOf(object).offsets[name]
	if !ok {
		return nil
	}
	return o.mem.Peek(object+offset, wordSize)
}

// follow goes through one field after another.
func (o *objects) follow(object uint64, names ...string) uint64 {
	for _, name := range names {
		object = o.pointerIn(o.bytesOf(object, name))
	}
	return object
}

func (o *objects) staticBytes(c *javaClass, name string) []byte {
	offset, ok := c.statics[name]
	if !ok {
		return nil
	}
	return o.mem.Peek(o.handle(c.addr+o.fields.mirror.offset)+offset, wordSize)
}

// elements returns the bytes of an array.
func (o *objects) elements(array uint64) []byte {
	lengthAt := uint64(headerSize)
	if o.hasCompactHeaders {
		lengthAt = wordSize
	} else if o.hasNarrowClasses {
		lengthAt = wordSize + 4
	}
	shape := o.mem.get(o.classIn(o.mem.Peek(array, headerSize)), o.fields.layoutHelper)
	start, sizeLog := array+shape>>16&math.MaxUint8, shape&3
	if isArray := int32(shape) < 0; !isArray {
		return nil
	}
	return o.mem.Span(start, start+o.mem.Word(array+lengthAt)&math.MaxUint32<<sizeLog)
}

// text returns "" for what is no string.
func (o *objects) text(object uint64) string {
	const longest = 1024
	if o.classOf(object).name != "java/lang/String" {
		return ""
	}
	isWide := vm.WordAt(o.bytesOf(object, "coder"), 0)&math.MaxUint8 != 0
	data := o.elements(o.follow(object, "value"))
	units := vm.AppendUnits(nil, data[:min(len(data), 2*longest)], isWide)
	return string(utf16.Decode(units[:min(len(units), longest)]))
}

// isMoving reports whether a collector has stopped the program to move its objects.
func (o *objects) isMoving() bool {
	return o.mem.get(o.mem.get(0, o.layout.javaHeap), o.fields.isCollecting) != 0
}

func (o *objects) identity(object uint64) uint64 {
	if o.colors == nil {
		return object
	}
	return object & o.colors.offsetMask
}
