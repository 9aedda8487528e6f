package ruby

import (
	"encoding/binary"
	"regexp"
	"slices"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

const addressBits = ^uint64(3) // a pointer to an environment has a tag

// A source gives some bytes of the target: as the plan has copied them, or as they are now.
type source struct {
	bytes func(addr uint64, size int) ([]byte, bool)
	// wantedFlags are those without which an object is refused.
	wantedFlags uint64
	hasRefused  bool
}

// read returns nil unless it can have all the bytes.
func (s *source) read(addr uint64, size int) []byte {
	data, _ := s.bytes(addr, size)
	return data
}

// object is like read, for the start of one that the collector manages.
func (s *source) object(addr uint64, size int) []byte {
	if !isObject(addr) {
		return nil
	}
	data := s.read(addr, size)
	if wordAt(data, 0)&s.wantedFlags != s.wantedFlags {
		s.hasRefused = true
		return nil
	}
	return data
}

// now reads the process as it is now.
func (i *interpreter) now() *source { return &source{bytes: i.live.Bytes} }

func wordAt(data []byte, offset int64) uint64 { return vm.WordAt(data, uint64(offset)) }

func intAt(data []byte, offset int64) uint32 { return binary.LittleEndian.Uint32(data[offset:]) }

func isObject(value uint64) bool { return value >= lowestObject && value%word == 0 }

// text returns "" for what is no string, and only the start of a very long one.
func (i *interpreter) text(from *source, object uint64) string {
	head := from.object(object, stringSize)
	flags := wordAt(head, 0)
	if flags&typeMask != stringType {
		return ""
	}
	addr, length := object+uint64(i.embeddedText), wordAt(head, stringLength)
	switch {
	case flags&stringIsApart != 0:
		addr = wordAt(head, stringText)
	case i.embeddedText == stringLength:
		length = flags >> embeddedLengthShift & embeddedLengthMask
	}
	size := int(min(length, plan.MaxCopy))
	data := from.read(addr, size)
	// An interrupt cannot fetch a page of the interpreter's file that has not been touched, but text there never changes.
	if data == nil && i.image.Moved(i.bias).Contains(addr) {
		data = i.now().read(addr, size)
	}
	return i.intern(data)
}

// item reads an array as it is now.
func (i *interpreter) item(array, index uint64) uint64 {
	head := i.now().object(array, arraySize)
	flags := wordAt(head, 0)
	items, length := wordAt(head, arrayItems), wordAt(head, arrayLength)
	if flags&arrayIsEmbedded != 0 {
		items, length = array+arrayEmbedded, flags>>embeddedItemsShift&embeddedItemsMask
	}
	if flags&typeMask != arrayType || index >= length {
		return 0
	}
	return i.live.Word(items + index*word)
}

// symbolName takes the ID of a method or a variable, which is never freed.
func (i *interpreter) symbolName(id uint64) string {
	// The ID of an operator is its serial number, and the others' numbers follow those.
	const aboveOperators = 0x400
	if name, isKnown := i.symbolNames[id]; isKnown {
		return name
	}
	serial := id
	if id >= aboveOperators {
		serial >>= symbolSerialShift
	}
	page := i.item(i.live.Word(i.symbols+i.bias), serial/symbolsPerPage)
	name := i.text(i.now(), i.item(page, serial%symbolsPerPage*symbolSize/word))
	if name != "" {
		i.symbolNames[id] = name
		i.noteLearning(0)
	}
	return name
}

// An owner is the class or module that has a method.
type owner struct {
	name        string // "" if it has none
	isSingleton bool
}

func (l *layout) classSize() int {
	return int(max(l.className, l.classAttached, l.classExtension, l.classVariables) + word)
}

func (l *layout) variableSize() int64 {
	if l.classExtension == none {
		return word
	}
	return tableEntrySize
}

func (i *interpreter) ownerAt(from *source, addr uint64) (o owner) {
	class := from.object(addr, i.classSize())
	o.isSingleton = i.isSingleton(class)
	if o.isSingleton {
		attached := wordAt(class, i.classAttached)
		if i.classAttached == none {
			attached = i.variable(from, class, "__attached__")
		}
		class = from.object(attached, i.classSize())
	}
	if kind := wordAt(class, 0) & typeMask; kind != classType && kind != moduleType || i.isSingleton(class) {
		return owner{}
	}
	name := wordAt(class, i.className)
	if i.className == none {
		name = i.variable(from, class, "__classpath__")
	}
	o.name = i.text(from, name)
	return o
}

func (l *layout) isSingleton(class []byte) bool {
	return wordAt(class, 0)&(typeMask|uint64(l.singletonFlag)) == classType|uint64(l.singletonFlag)
}

// permanentName leaves out what a class is called for the time being, such as "#<Module:0x…>::Inner".
var permanentName = regexp.MustCompile(`^[\p{Lu}\p{Lt}][\w[:^ascii:]]*(::[\p{Lu}\p{Lt}][\w[:^ascii:]]*)*$`)

// variable returns 0 unless it is among the first instance variables of a class.
func (i *interpreter) variable(from *source, class []byte, name string) uint64 {
	if i.classExtension == none {
		names := i.variablesOfShape(uint32(wordAt(class, 0) >> 32))
		values := from.read(wordAt(class, i.classVariables), firstVariables*word)
		if n := slices.Index(names[:], name); n >= 0 {
			return vm.WordAt(values, uint64(n)*word)
		}
		return 0
	}
	extension := from.read(wordAt(class, i.classExtension), int(i.classVariables)+word)
	table := from.read(wordAt(extension, i.classVariables), tableSize)
	entries := from.read(wordAt(table, tableEntries), firstVariables*tableEntrySize)
	for n := range int64(min(wordAt(table, tableEnd), firstVariables)) {
		entry := n * tableEntrySize
		if wordAt(entries, entry+tableEntryHash) != deletedHash && i.symbolName(wordAt(entries, entry+tableEntryKey)) == name {
			return wordAt(entries, entry+tableEntryValue)
		}
	}
	return 0
}

// variablesOfShape names the first ones. In 3.2 no shape is ever freed.
func (i *interpreter) variablesOfShape(id uint32) (names [firstVariables]string) {
	const mostVariables, root = 1024, 0
	if known, isKnown := i.shapes[id]; isKnown {
		return known
	}
	list := i.live.Word(i.live.Word(i.machine+i.bias) + uint64(i.machineShapes))
	for at, depth := id, 0; at != root && at != ^uint32(0) && depth < mostVariables; depth++ {
		shape := i.now().read(list+uint64(at)*shapeSize, shapeSize)
		if shape == nil {
			return names
		}
		at = intAt(shape, shapeParent)
		if index := intAt(shape, shapeCount) - 1; shape[shapeType] == shapeOfVariable && index < firstVariables {
			names[index] = i.symbolName(wordAt(shape, shapeName))
		}
	}
	i.shapes[id] = names
	i.noteLearning(0)
	return names
}
