package python

import (
	"bytes"
	"iter"
	"math"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// objects reads a process as it is now. What has been freed or changed meanwhile gives nonsense, but no harm.
type objects struct {
	fields *layout
	vm.Memory
}

// The flags of a type.
const (
	hasInlineValues = 1 << 2
	isHeapType      = 1 << 9
	makesStrings    = 1 << 28
	makesTypes      = 1 << 31
)

const mostEntries = 1 << 14 // that are read of a dictionary or a tuple

func (o *objects) word(addr uint64, offset int64) uint64 { return o.Word(addr + uint64(offset)) }

func (o *objects) peek(addr uint64, size int) ([]byte, bool) {
	data := o.Peek(addr, uint64(size))
	return data, len(data) == size
}

func (o *objects) str(addr uint64) string { return o.fields.textAt(addr, o.peek).String() }

func (o *objects) typeOf(object uint64) uint64 { return o.word(object, o.fields.objectType) }

func (o *objects) flagsOfType(object uint64) uint64 {
	return o.word(o.typeOf(object), o.fields.typeFlags)
}

func (o *objects) nameOfType(object uint64) string {
	const longest = 16 // of those that we ask about
	name, _, _ := bytes.Cut(o.Peek(o.word(o.typeOf(object), o.fields.typeName), longest), []byte{0})
	return string(name)
}

// isAlive takes the start of an object. One that is freed has a count of 0, or an allocator's link in its place.
func (l *layout) isAlive(object []byte) bool {
	if l.isFreeThreaded {
		const ownCount, sharedCount, sharedFlagBits = 12, 16, 2
		return intAt(object, ownCount) != 0 || wordAt(object, sharedCount)>>sharedFlagBits != 0
	}
	count := wordAt(object, 0)
	return count&math.MaxUint32 != 0 && count>>32&math.MaxUint16 == 0
}

func (o *objects) tuple(addr uint64) (items []uint64) {
	start := addr + uint64(o.fields.objectSize) + word
	data := o.Span(start, start+min(o.word(addr, o.fields.objectSize), mostEntries)*word)
	for ; len(data) > 0; data = data[word:] {
		items = append(items, wordAt(data, 0))
	}
	return items
}

// dict yields the addresses of its keys and values.
func (o *objects) dict(addr uint64) iter.Seq2[uint64, uint64] {
	return o.entries(o.word(addr, o.fields.dictKeys), o.word(addr, o.fields.dictValues))
}

// entries takes the values that lie apart from shared keys, or 0.
func (o *objects) entries(keys, values uint64) iter.Seq2[uint64, uint64] {
	return func(yield func(key, value uint64) bool) {
		start, size, count := o.entriesOf(keys)
		table := o.Span(start, start+size*min(count, mostEntries))
		for i := range uint64(len(table)) / size {
			end := (i + 1) * size
			key, value := vm.WordAt(table, end-2*word), vm.WordAt(table, end-word)
			if values != 0 {
				value = o.word(values+i*word, max(o.fields.valuesData, 0))
			}
			if key != 0 && value != 0 && !yield(key, value) {
				return
			}
		}
	}
}

// entriesOf finds the entries, which follow an index. Each ends with its key and its value.
func (o *objects) entriesOf(keys uint64) (start, size, count uint64) {
	const withHash, withoutHash = 3 * word, 2 * word
	l := o.fields
	if l.minor < 11 { // which have the layout in no header
		const slots, used, index = 8, 32, 40
		indexSize := o.word(keys, slots)
		switch {
		case indexSize > math.MaxUint16:
			indexSize *= 4
		case indexSize > math.MaxUint8:
			indexSize *= 2
		}
		return keys + index + indexSize, withHash, o.word(keys, used)
	}
	size = withoutHash
	if kind := byte(o.word(keys, l.keysKind)); kind == 0 {
		size = withHash
	}
	return keys + uint64(l.keysIndex) + 1<<byte(o.word(keys, l.keysIndexBytes)), size, o.word(keys, l.keysCount)
}

// attributes yields those that an instance of a class holds itself.
func (o *objects) attributes(instance uint64) iter.Seq2[uint64, uint64] {
	l, class := o.fields, o.typeOf(instance)
	if l.minor < 11 {
		offset := int64(o.word(class, l.typeDictOffset))
		if offset <= 0 {
			return o.entries(0, 0)
		}
		return o.dict(o.word(instance, offset))
	}
	// Its dictionary is made only when someone asks for it, and the pointer lies before the object.
	dict := o.word(instance, -3*word)
	if l.isFreeThreaded {
		dict = o.word(instance, -word)
	}
	var values uint64
	switch {
	case l.minor == 11:
		values = o.word(instance, -4*word)
	case l.minor == 12 && dict&1 != 0:
		values = dict + 1
	case l.minor >= 13 && o.word(class, l.typeFlags)&hasInlineValues != 0:
		inline := instance + o.word(class, l.typeBasicSize)
		if byte(o.word(inline, l.valuesAreValid)) != 0 {
			values = inline
		}
	}
	if values == 0 {
		return o.dict(dict)
	}
	return o.entries(o.word(class, l.typeSharedKeys), values)
}

// attribute returns 0 if the instance has none of that name.
func (o *objects) attribute(instance uint64, name string) uint64 {
	return o.valueNamed(o.attributes(instance), name)
}

// item returns 0 if a dictionary lacks the key.
func (o *objects) item(dict uint64, name string) uint64 { return o.valueNamed(o.dict(dict), name) }

func (o *objects) valueNamed(entries iter.Seq2[uint64, uint64], name string) uint64 {
	for key, value := range entries {
		if o.word(key, o.fields.stringLength) == uint64(len(name)) && o.str(key) == name {
			return value
		}
	}
	return 0
}
