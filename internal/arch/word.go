package arch

// A Word is an instruction of a CPU that encodes its operands as fields of bits.
type Word uint32

// Bits returns the field from bit high down to bit low.
func (w Word) Bits(high, low int) int32 { return int32(w >> low & (1<<(high-low+1) - 1)) }

// Signed is Bits for a field whose highest bit is its sign.
func (w Word) Signed(high, low int) int32 { return int32(w) << (31 - high) >> (31 - high + low) }

// Bit reports whether one bit is set.
func (w Word) Bit(n int) bool { return w>>n&1 != 0 }

// Is reports whether the bits in mask are those of pattern.
func (w Word) Is(mask, pattern Word) bool { return w&mask == pattern }
