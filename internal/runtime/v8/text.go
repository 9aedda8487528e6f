package v8

import (
	"bytes"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// text returns a string of a name's length, or "".
func (h *heap) text(pointer uint64) (_ string, ok bool) {
	const longestName = 4096
	return h.substring(pointer, 0, longestName)
}

func (h *heap) substring(pointer, from, longest uint64) (_ string, ok bool) {
	var units []uint16
	if !h.eachPiece(pointer, from, longest, 0, func(piece []byte, wide bool) { units = vm.AppendUnits(units, piece, wide) }) {
		return "", false
	}
	return string(utf16.Decode(units)), true
}

// equalsFile reports whether a string is the text of a file in UTF-8, but for a byte order mark. It goes
// piece by piece, since a bundle has many megabytes.
func (h *heap) equalsFile(pointer uint64, file []byte) bool {
	const byteOrderMark = "\ufeff"
	file = bytes.TrimPrefix(file, []byte(byteOrderMark))
	var got, want []uint16
	isEqual, isFirst := true, true
	isWhole := h.eachPiece(pointer, 0, uint64(len(file)+2), 0, func(piece []byte, wide bool) {
		got = vm.AppendUnits(got[:0], piece, wide)
		if isFirst && got[0] == '\ufeff' {
			got = got[1:]
		}
		isFirst = false
		for len(want) < len(got) && len(file) > 0 {
			char, size := utf8.DecodeRune(file)
			want = utf16.AppendRune(want, char)
			file = file[size:]
		}
		taken := min(len(got), len(want))
		isEqual = isEqual && slices.Equal(got, want[:taken])
		want = slices.Delete(want, 0, taken) // half of a surrogate pair may stay
	})
	return isWhole && isEqual && len(want)+len(file) == 0
}

// eachPiece visits up to limit characters of a string from a position on, and reports whether it could.
func (h *heap) eachPiece(pointer, from, limit uint64, depth int, visit func(piece []byte, wide bool)) bool {
	const maxDepth = 12
	data := h.object(pointer, stringData+2*word)
	kind, length := h.typeOfMap(vm.WordAt(data, 0)), vm.WordAt(data, stringLength-4)>>32
	first, second := vm.WordAt(data, stringData), vm.WordAt(data, stringData+word)
	if kind >= firstNonString || depth > maxDepth || from > length {
		return false
	}
	limit = min(limit, length-from)
	switch kind & stringForm {
	case sequential:
		return h.eachChunk(pointer&^7+stringData, from, limit, kind&oneByte == 0, visit)
	case external:
		return kind&uncached == 0 && h.eachChunk(second, from, limit, kind&oneByte == 0, visit)
	case thinString:
		return h.eachPiece(first, from, limit, depth+1, visit)
	case sliced:
		return h.eachPiece(first, from+uint64(smi(second)), limit, depth+1, visit)
	case cons:
		left := h.field(first, stringLength-4) >> 32
		taken := min(limit, left-min(left, from))
		return (taken == 0 || h.eachPiece(first, from, taken, depth+1, visit)) &&
			(taken == limit || h.eachPiece(second, from+taken-left, limit-taken, depth+1, visit))
	}
	return false
}

func (h *heap) eachChunk(addr, from, count uint64, wide bool, visit func([]byte, bool)) bool {
	const chunkSize = 64 << 10
	if wide {
		from, count = 2*from, 2*count
	}
	buffer := make([]byte, min(count, chunkSize))
	for done := uint64(0); done < count; done += chunkSize {
		chunk := buffer[:min(count-done, chunkSize)]
		if len(h.Fill(chunk, addr+from+done)) < len(chunk) {
			return false
		}
		visit(chunk, wide)
	}
	return true
}
