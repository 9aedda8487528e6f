package x86

// The general registers, in the hardware's order.
const (
	ax = iota
	cx
	dx
	bx
	sp
	bp
	si
	di
	r11 = 11
)

// Which general registers each opcode writes. A capital is the same for an 8-bit operand.
//
//	.  none              r  ModRM's reg       m  ModRM's rm       x  both of those
//	a  ax    c  cx       d  dx                w  ax and dx        o  the one in the opcode
//	s  those of a string instruction          g  it depends on more than the opcode
const (
	oneByteWrites = "" +
		"MmRraa..MmRraa.." + "MmRraa..MmRraa.." + "MmRraa.aMmRraa.a" + "MmRraa.a.......a" +
		"oooooooooooooooo" + "........oooooooo" + ".g.g.....r.rssss" + "................" +
		"gggg..XxMmRrmr.m" + "ggggggggad.....a" + "aa..ssss..ssssss" + "OOOOOOOOoooooooo" +
		"Mm..rrgg.....a.." + "MmMmaaaa.......g" + "ccc.aa......aa.." + "......gg......Mg"
	twoByteWrites = "" +
		"mgrr.g.........." + "..............g." + "mm..........gg.." + ".wwwg..g........" +
		"rrrrrrrrrrrrrrrr" + "r..............." + "................" + "........g.....g." +
		"................" + "MMMMMMMMMMMMMMMM" + "..g.mmgg...mmmgr" + "ggrmrrrrr.gmrrrr" +
		"Xx...r.goooooooo" + ".......r........" + "................" + "................"
)

// A hardwareSet is a set of registers by the hardware's numbers.
type hardwareSet uint16

// writes returns the general registers that the instruction may change, leaving aside what it does
// to the stack pointer by pushing or popping.
func (e *encoding) writes(long bool) hardwareSet {
	switch {
	case e.opMap == mapOneByte:
		return e.written(e.oneByteClass(long))
	case e.opMap == map0F && !e.vector:
		return e.written(e.twoByteClass())
	}
	return e.written(e.extendedClass())
}

// written also knows classes that only a group resolves to.
func (e *encoding) written(class byte) hardwareSet {
	switch class {
	case '.':
		return 0
	case 'r':
		return 1 << e.reg
	case 'R':
		return e.byteRegister(e.reg)
	case 'm':
		if e.direct {
			return 1 << e.rm
		}
	case 'M':
		if e.direct {
			return e.byteRegister(e.rm)
		}
	case 'x':
		return e.written('r') | e.written('m')
	case 'X':
		return e.written('R') | e.written('M')
	case 'o':
		return 1 << e.opcodeRegister()
	case 'O':
		return e.byteRegister(e.opcodeRegister())
	case 'a':
		return 1 << ax
	case 'c':
		return 1 << cx
	case 'd':
		return 1 << dx
	case 'w':
		return 1<<ax | 1<<dx
	case 's':
		return 1<<ax | 1<<cx | 1<<si | 1<<di
	case 'e': // xchg with ax
		return 1<<ax | e.written('o')
	case 'k': // cmpxchg
		return 1<<ax | e.written('m')
	case 'K':
		return 1<<ax | e.written('M')
	case 'v':
		return 1 << e.extra
	case 'u': // mulx
		return 1<<e.extra | 1<<e.reg
	case 'y': // syscall
		return 1<<ax | 1<<cx | 1<<r11
	case 'z': // xgetbv, rdtscp and their like
		return 1<<ax | 1<<cx | 1<<dx
	case 'i': // cpuid
		return 1<<ax | 1<<cx | 1<<dx | 1<<bx
	case '*':
		return 0xff &^ (1 << sp)
	}
	return 0
}

func (e *encoding) opcodeRegister() byte { return e.opcode&7 | e.rex&rexB<<3 }

// byteRegister accounts for ah, ch, dh and bh, which have the numbers of sp, bp, si and di.
func (e *encoding) byteRegister(number byte) hardwareSet {
	if e.rex == 0 {
		number &= 3
	}
	return 1 << number
}

func choose(condition bool, yes, no byte) byte {
	if condition {
		return yes
	}
	return no
}

func (e *encoding) oneByteClass(long bool) byte {
	if class := oneByteWrites[e.opcode]; class != 'g' {
		return class
	}
	operation, operand := e.reg&7, choose(e.opcode&1 == 0, 'M', 'm')
	switch e.opcode {
	case 0x61: // popa
		return '*'
	case 0x63: // movsxd, or arpl
		return choose(long, 'r', 'm')
	case 0x80, 0x81, 0x82, 0x83:
		return choose(operation == 7, '.', operand)
	case 0xc6, 0xc7: // mov, or xbegin
		return choose(operation == 7, 'a', operand)
	case 0xdf: // fnstsw
		return choose(e.direct && operation == 4, 'a', '.')
	case 0xf6, 0xf7:
		return choose(operation < 2, '.', choose(operation < 4, operand, 'w'))
	case 0xff:
		return choose(operation < 2, 'm', '.')
	}
	return choose(e.opcodeRegister() == ax, '.', 'e')
}

func (e *encoding) twoByteClass() byte {
	if class := twoByteWrites[e.opcode]; class != 'g' {
		return class
	}
	operation := e.reg & 7
	switch e.opcode {
	case 0x01:
		return choose(e.direct, choose(operation == 4, 'm', 'z'), '.')
	case 0x05:
		return 'y'
	case 0x1e: // rdssp
		return choose(e.repeat == 0xf3 && operation == 1, 'm', '.')
	case 0x2c, 0x2d: // conversions to an integer, or to an MMX register
		return choose(e.repeat != 0, 'r', '.')
	case 0x34:
		return 'z'
	case 0x37, 0xa2:
		return 'i'
	case 0x78: // vmread
		return choose(e.narrow || e.repeat != 0, '.', 'm')
	case 0x7e:
		return choose(e.repeat == 0xf3, '.', 'm')
	case 0xa6, 0xa7: // VIA's PadLock
		return 's'
	case 0xae: // rdfsbase and rdgsbase
		return choose(e.repeat == 0xf3 && operation < 2, 'm', '.')
	case 0xb0:
		return 'K'
	case 0xb1:
		return 'k'
	case 0xba:
		return choose(operation == 4, '.', 'm')
	}
	return choose(e.direct, 'm', 'w') // rdrand, or cmpxchg16b
}

// extendedClass covers the maps in which nearly everything writes only vector registers.
func (e *encoding) extendedClass() byte {
	switch op := e.opcode; e.opMap {
	case map0F, mapHalf:
		switch op {
		case 0x50, 0x93, 0xc5, 0xd7:
			return 'r'
		case 0x2c, 0x2d, 0x78, 0x79:
			return choose(e.repeat != 0, 'r', '.')
		case 0x7e:
			return choose(e.narrow, 'm', '.')
		}
	case map0F38:
		switch {
		case !e.vector:
			return choose(op == 0xf0 || op == 0xf1 && e.repeat == 0xf2 || op == 0xf6, 'r', '.')
		case op == 0xf3:
			return 'v'
		case op == 0xf6:
			return 'u'
		case op >= 0xe0:
			return 'r'
		}
	case map0F3A:
		switch op {
		case 0x14, 0x15, 0x16, 0x17:
			return 'm'
		case 0x61, 0x63:
			return 'c'
		case 0xf0:
			return 'r'
		}
	case mapXOP9:
		return choose(op == 0x01 || op == 0x02, 'v', choose(op == 0x12, 'm', '.'))
	case mapXOPA:
		return choose(op == 0x10, 'r', '.')
	}
	return '.'
}
