package v8

import (
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// heap reads objects by their tagged pointers, which may be stale or no pointers at all.
type heap struct {
	vm.Memory
	types map[uint64]uint16 // by map; those of interest are in memory that never changes
}

func isPointer(value uint64) bool { return value&1 != 0 }

// smi returns the number in a word that is no pointer.
func smi(value uint64) int { return int(int32(value >> 32)) }

// object returns the first bytes of an object, which stay valid until the next read.
func (h *heap) object(pointer, size uint64) []byte {
	if !isPointer(pointer) {
		return nil
	}
	return h.Peek(pointer&^7, size)
}

func (h *heap) field(pointer, offset uint64) uint64 {
	if !isPointer(pointer) {
		return 0
	}
	return h.Word(pointer&^7 + offset)
}

const noType = 0xffff

// typeOfMap does not disturb the bytes that object has returned.
func (h *heap) typeOfMap(pointer uint64) uint16 {
	kind, ok := h.types[pointer]
	if !ok {
		const maxMaps = 1 << 12
		var data [2]byte
		kind = noType
		if pointer&7 == 1 && len(h.Fill(data[:], pointer-1+mapType)) == 2 {
			kind = binary.LittleEndian.Uint16(data[:])
		}
		if len(h.types) < maxMaps {
			h.types[pointer] = kind
		}
	}
	return kind
}

// typed is like object, and returns nil unless the object has that type.
func (h *heap) typed(pointer, size uint64, kind uint16) []byte {
	if data := h.object(pointer, size); h.typeOfMap(vm.WordAt(data, 0)) == kind {
		return data
	}
	return nil
}

// array returns a copy of an array's elements, which have the given size.
func (h *heap) array(pointer, size uint64) []byte {
	length := h.field(pointer, arrayLength)
	if uint32(length) != 0 {
		return nil
	}
	start := pointer&^7 + arrayData
	return h.Span(start, start+size*(length>>32))
}
