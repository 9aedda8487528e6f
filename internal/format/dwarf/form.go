package dwarf

import "github.com/truestack-dev/truestack/internal/format/wire"

// A class says what an attribute's number means.
type class uint8

const (
	classAbsent class = iota
	classConstant
	classAddress
	classAddressIndex
	classBlock        // its position
	classInlineString // its position
	classString
	classLineString
	classAltString
	classStringIndex
	classUnitRef
	classRef
	classAltRef
	classSignature
	classListIndex
)

// An encoding says how an attribute is stored. The values up to 16 are a size in bytes.
type encoding uint8

const (
	largestFixed encoding = 16 + iota
	encULEB
	encSLEB
	encCString
	encBlock1
	encBlock2
	encBlock4
	encBlockULEB
	encIndirect
	encUnknown
)

const formImplicitConst = 0x21

// A format is what the sizes of forms depend on.
type format struct{ version, addressSize, offsetSize uint8 }

// describe reduces a DW_FORM to its meaning and its storage.
func (f format) describe(form uint64) (class, encoding) {
	address, offset := encoding(f.addressSize), encoding(f.offsetSize)
	switch form {
	case 0x01: // addr
		return classAddress, address
	case 0x03: // block2
		return classBlock, encBlock2
	case 0x04: // block4
		return classBlock, encBlock4
	case 0x05: // data2
		return classConstant, 2
	case 0x06: // data4
		return classConstant, 4
	case 0x07: // data8
		return classConstant, 8
	case 0x08: // string
		return classInlineString, encCString
	case 0x09, 0x18: // block, exprloc
		return classBlock, encBlockULEB
	case 0x0a: // block1
		return classBlock, encBlock1
	case 0x0b, 0x0c: // data1, flag
		return classConstant, 1
	case 0x0d: // sdata
		return classConstant, encSLEB
	case 0x0e: // strp
		return classString, offset
	case 0x0f: // udata
		return classConstant, encULEB
	case 0x10: // ref_addr
		if f.version == 2 {
			return classRef, address
		}
		return classRef, offset
	case 0x11, 0x12, 0x13, 0x14: // ref1, ref2, ref4, ref8
		return classUnitRef, 1 << (form - 0x11)
	case 0x15: // ref_udata
		return classUnitRef, encULEB
	case 0x16: // indirect
		return classAbsent, encIndirect
	case 0x17: // sec_offset, which older versions spell as a constant
		return classConstant, offset
	case 0x19, formImplicitConst: // flag_present
		return classConstant, 0
	case 0x1a, 0x1f02: // strx, GNU_str_index
		return classStringIndex, encULEB
	case 0x1b, 0x1f01: // addrx, GNU_addr_index
		return classAddressIndex, encULEB
	case 0x1c: // ref_sup4
		return classAltRef, 4
	case 0x1d, 0x1f21: // strp_sup, GNU_strp_alt
		return classAltString, offset
	case 0x1e: // data16
		return classAbsent, 16
	case 0x1f: // line_strp
		return classLineString, offset
	case 0x20: // ref_sig8
		return classSignature, 8
	case 0x22, 0x23: // loclistx, rnglistx
		return classListIndex, encULEB
	case 0x24: // ref_sup8
		return classAltRef, 8
	case 0x25, 0x26, 0x27, 0x28: // strx1 to strx4
		return classStringIndex, encoding(form - 0x24)
	case 0x29, 0x2a, 0x2b, 0x2c: // addrx1 to addrx4
		return classAddressIndex, encoding(form - 0x28)
	case 0x1f20: // GNU_ref_alt
		return classAltRef, offset
	}
	return classAbsent, encUnknown
}

// A value is an attribute as it is stored.
type value struct {
	n     uint64
	size  uint32 // of a block or an inline string
	class class
}

func (v value) present() bool { return v.class != classAbsent }

func (f format) readValue(r *wire.Reader, c class, enc encoding) value {
	var size uint64
	switch enc {
	case 0:
		return value{class: c}
	case 1:
		return value{class: c, n: uint64(r.U8())}
	case 4:
		return value{class: c, n: uint64(r.U32())}
	case 2, 3, 8:
		return value{class: c, n: r.Uint(int(enc))}
	case encULEB:
		return value{class: c, n: r.ULEB()}
	case encSLEB:
		return value{class: c, n: uint64(r.SLEB())}
	case encCString:
		start := r.Pos()
		return value{class: c, n: start, size: uint32(len(r.CString()))}
	case encIndirect:
		c, enc = f.describe(r.ULEB())
		if enc == encIndirect {
			enc = encUnknown
		}
		return f.readValue(r, c, enc)
	case 16:
		size = 16
	case encBlock1:
		size = uint64(r.U8())
	case encBlock2:
		size = uint64(r.U16())
	case encBlock4:
		size = uint64(r.U32())
	case encBlockULEB:
		size = r.ULEB()
	default:
		r.Fail()
	}
	v := value{class: c, n: r.Pos(), size: uint32(size)}
	r.Skip(size)
	return v
}
