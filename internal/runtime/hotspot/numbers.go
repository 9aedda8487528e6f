package hotspot

import "github.com/truestack-dev/truestack/internal/format/wire"

// numbers is a stream of HotSpot's compressed numbers.
type numbers struct {
	wire.Reader
	bias uint32
}

func (r *reader) numbers(data []byte, offset uint64) numbers {
	return numbers{wire.At(data, offset), r.layout.byteBias}
}

func (n *numbers) unsigned() (value uint32) {
	const maxBytes, lowestContinuing, bitsPerByte = 5, 192, 6
	for i := range maxBytes {
		b := uint32(n.U8())
		value += (b - n.bias) << (bitsPerByte * i)
		if b < lowestContinuing {
			break
		}
	}
	return value
}

func (n *numbers) signed() int32 {
	value := n.unsigned()
	return int32(value>>1) ^ -int32(value&1)
}
