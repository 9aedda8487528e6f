package elf

import "bytes"

// The marks of code that a compiler has moved out of its function: as in f.cold, f.cold.1 and f.__part.2.
var partMarks = [][]byte{[]byte(".cold"), []byte(".__part")}

// WholeOf returns the name of the function that a symbol is a part of, if it is one. Nothing calls such a part.
func WholeOf(name []byte) (whole []byte, isPart bool) {
	for _, mark := range partMarks {
		if before, after, found := bytes.Cut(name, mark); found && (len(after) == 0 || after[0] == '.') {
			return before, true
		}
	}
	return nil, false
}
