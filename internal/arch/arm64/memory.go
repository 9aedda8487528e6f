package arm64

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// An indexing says what an access does to its base register, by the bits that encode it.
type indexing int32

const (
	postIndex indexing = 0b01
	preIndex  indexing = 0b11
)

func (d decoder) vector() bool { return d.Bit(26) }

// memory describes only the stores of whole registers: no compiler overwrites part of a saved one.
func (d decoder) memory() {
	switch kind := d.Bits(29, 28); {
	case kind == 0b10:
		d.pair()
	case kind == 0b11:
		d.single()
	case kind == 0b01 && !d.Bit(24):
		if !d.vector() && d.Bits(31, 30) != 0b11 {
			d.inst.Clobber(d.orZero(rd))
		}
	case kind == 0b01:
		d.newer()
	case d.vector():
		if d.Bit(23) {
			d.inst.Clobber(d.orSP(rn))
		}
	default:
		d.exclusive()
	}
}

// access moves whole registers to or from consecutive words. With none, it only indexes.
func (d decoder) access(load bool, how indexing, offset int32, regs ...unwind.Reg) {
	inst, base, at := d.inst, d.orSP(rn), offset
	if how == postIndex {
		at = 0
	}
	from := base
	if load && len(regs) > 1 && regs[0] == base {
		from = arch.Temp
		inst.Do(arch.Move, from, base, 0)
	}
	for i, reg := range regs {
		if load {
			inst.Do(arch.Load, reg, from, at+8*int32(i))
		} else {
			inst.Do(arch.Store, base, reg, at+8*int32(i))
		}
	}
	if how == postIndex || how == preIndex {
		inst.Do(arch.Move, base, base, offset)
	}
}

func (d decoder) pair() {
	size, load, how, offset := d.Bits(31, 30), d.Bit(22), indexing(d.Bits(24, 23)), d.Signed(21, 15)
	switch {
	case d.vector():
		d.access(load, how, offset<<(2+size))
	case size == 0b10:
		d.access(load, how, 8*offset, d.orZero(rd), d.orZero(rt2))
	case load:
		d.access(load, how, 4*offset)
		d.inst.Clobber(d.orZero(rd), d.orZero(rt2))
	default:
		d.access(load, how, offset<<(2+2*size)) // two half registers, or stgp
	}
}

func (d decoder) single() {
	size, operation, how := d.Bits(31, 30), d.Bits(23, 22), indexing(d.Bits(11, 10))
	whole := !d.vector() && size == 3 && operation < 2
	writes := !d.vector() && operation != 0 && (size != 3 || operation != 2) // that one prefetches
	offset := d.Signed(20, 12)
	switch {
	case d.Bit(24):
		how, offset = 0, d.Bits(21, 10)<<size
	case d.Bit(21): // an offset in a register, an atomic, or a load that authenticates
		if how == preIndex {
			d.inst.Clobber(d.orSP(rn))
		}
		whole, writes, how = false, writes || how != 0b10 && !d.vector(), 0
	}
	if whole {
		d.access(writes, how, offset, d.orZero(rd))
		return
	}
	d.access(writes, how, offset)
	if writes {
		d.inst.Clobber(d.orZero(rd))
	}
}

func (d decoder) exclusive() {
	ordered, load, several := d.Bit(23), d.Bit(22), d.Bit(21)
	switch inst := d.inst; {
	case several && ordered: // cas
		inst.Clobber(d.orZero(rm))
	case several && !d.wide(): // casp
		inst.Clobber(d.orZero(rm), min(d.orZero(rm)+1, LR))
	case load && several:
		inst.Clobber(d.orZero(rd), d.orZero(rt2))
	case load:
		inst.Clobber(d.orZero(rd))
	case !ordered:
		inst.Clobber(d.orZero(rm))
	}
}

// newer is for memory tags, whole copies and sets, and ordered accesses with an offset.
func (d decoder) newer() {
	switch how := indexing(d.Bits(11, 10)); {
	case d.Bit(21) && how != 0:
		d.access(false, how, 16*d.Signed(20, 12))
	case how == postIndex:
		d.inst.Clobber(d.orZero(rd), d.orZero(rn), d.orZero(rm))
	case d.Bits(23, 22) != 0:
		d.inst.Clobber(d.orZero(rd))
	}
}
