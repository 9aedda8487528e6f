package python

import "sort"

// A lineTable gives the line of each instruction.
type lineTable struct {
	runs     []lineRun
	lastLine int // in 3.9, that of all instructions after the runs
}

// A lineRun ends before an instruction. Its line is 0 if it has none.
type lineRun struct{ end, line int32 }

func (t *lineTable) size() int { return word * cap(t.runs) }

func (t *lineTable) at(instruction int64) (line int, found bool) {
	i := sort.Search(len(t.runs), func(i int) bool { return int64(t.runs[i].end) > instruction })
	if i == len(t.runs) {
		return 0, false
	}
	return int(t.runs[i].line), true
}

// add continues the table up to an instruction.
func (t *lineTable) add(end, line int32) {
	if last := len(t.runs) - 1; last >= 0 && t.runs[last].line == line {
		t.runs[last].end = end
	} else {
		t.runs = append(t.runs, lineRun{end: end, line: line})
	}
}

// decodeLines takes a table or its start.
func (l *layout) decodeLines(data []byte, firstLine int32) lineTable {
	switch l.minor {
	case 9:
		return decodeStarts(data, firstLine)
	case 10:
		return decodeRanges(data, firstLine)
	default:
		return decodeLocations(data, firstLine)
	}
}

// decodeStarts reads co_lnotab: pairs of the bytes until the line changes, and by how much it does.
func decodeStarts(data []byte, line int32) (t lineTable) {
	var offset int32
	for ; len(data) >= 2; data = data[2:] {
		offset += int32(data[0])
		t.add((offset+1)/2, line)
		line += int32(int8(data[1]))
	}
	t.lastLine = int(line)
	return t
}

// decodeRanges reads 3.10's pairs: the bytes of a range, and how far its line is from the last.
func decodeRanges(data []byte, line int32) (t lineTable) {
	const noLine = -128
	var offset int32
	for ; len(data) >= 2; data = data[2:] {
		offset += int32(data[0])
		if change := int8(data[1]); change == noLine {
			t.add(offset/2, 0)
		} else {
			line += int32(change)
			t.add(offset/2, line)
		}
	}
	return t
}

// decodeLocations reads the entries of 3.11 on. Only the first byte of each has its top bit set, and that holds
// its form and how many instructions it covers.
func decodeLocations(data []byte, line int32) (t lineTable) {
	const startsEntry = 0x80
	const sameLine, twoLinesOn, noColumns, long, noLocation = 10, 12, 13, 14, 15
	var end int32
	for i, first := range data {
		if first&startsEntry == 0 {
			continue
		}
		end += int32(first&7) + 1
		switch form := int32(first >> 3 & 15); {
		case form == noLocation:
			t.add(end, 0)
			continue
		case form == noColumns || form == long:
			change, isWhole := signedNumber(data[i+1:])
			if !isWhole {
				return t
			}
			line += change
		case form >= sameLine && form <= twoLinesOn:
			line += form - sameLine
		}
		t.add(end, line)
	}
	return t
}

// signedNumber reads six bits from each byte, the lowest first, of which the very first is the sign.
func signedNumber(data []byte) (number int32, isWhole bool) {
	const goesOn, bits, longest = 64, 6, 6
	var value uint32
	for i, part := range data[:min(len(data), longest)] {
		value |= uint32(part%goesOn) << (bits * i)
		if part&goesOn != 0 {
			continue
		}
		if value&1 != 0 {
			return -int32(value >> 1), true
		}
		return int32(value >> 1), true
	}
	return 0, false
}
