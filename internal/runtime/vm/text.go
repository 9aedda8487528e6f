package vm

import "encoding/binary"

// AppendUnits appends the UTF-16 units of a string that has one byte for each or, if it is wide, two.
func AppendUnits(units []uint16, text []byte, isWide bool) []uint16 {
	if !isWide {
		for _, unit := range text {
			units = append(units, uint16(unit))
		}
		return units
	}
	for ; len(text) >= 2; text = text[2:] {
		units = append(units, binary.LittleEndian.Uint16(text))
	}
	return units
}
