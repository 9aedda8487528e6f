package protocol

// ParseHex reads an address, with or without "0x".
func ParseHex(text []byte) (addr uint64, ok bool) {
	if len(text) > 2 && text[0] == '0' && text[1]|0x20 == 'x' {
		text = text[2:]
	}
	for _, c := range text {
		digit := c - '0'
		if digit > 9 {
			digit = (c | 0x20) - 'a' + 10
			if digit < 10 || digit > 15 {
				return 0, false
			}
		}
		if addr>>60 != 0 {
			return 0, false
		}
		addr = addr<<4 | uint64(digit)
	}
	return addr, len(text) > 0
}
