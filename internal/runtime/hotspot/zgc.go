package hotspot

import (
	"debug/elf"
	"math"
	"math/bits"

	"github.com/truestack-dev/truestack/internal/capture/plan"
)

// colors reads the pointers of ZGC. One whose object has moved is mended only when it is next used.
// Until then its color tells in which of the tables, one for each page, to look for the new address.
type colors struct {
	offsetMask uint64 // leaves the bits of an address that tell one object from another
	// movedBase is added to the offset of an object that has moved. With one generation the heap is mapped once for
	// each color, and an interrupt can read a page only where it has been used.
	movedBase uint64
	tableSize uint64 // of what comes before a table's entries

	// JDK 17 has one generation, as has 21 unless it is asked for two. Then a pointer of any color is an address.
	isGenerational bool
	// These are addresses: of the bits that are bad, or good for each generation, and of the arrays of tables.
	badMask, youngMask, oldMask uint64
	young, old                  uint64
}

const (
	// In the generational ZGC on x86-64, one of four bits is set, and the address follows it.
	firstRemapBit = 12
	remembered    = 3 << 4 // both are set in a pointer from one old object to another

	granuleShift                    = 21
	tableAlignmentAt, tableLengthAt = 16, 24
	entryFromShift, entryToMask     = 46, 1<<45 - 1
)

// findColors returns nil for a ZGC that is not known.
func (r *reader) findColors() *colors {
	const tablesInGeneration = 40
	s := r.structs
	isGenerational, canChoose := r.flag("ZGenerational")
	prefix := "Z"
	if canChoose && !isGenerational {
		prefix = "X"
	}
	globals := r.mem.get(0, s.field(prefix+"GlobalsForVMStructs::_instance_p"))
	variable := func(name string) uint64 {
		return r.mem.get(globals, s.field(prefix+"GlobalsForVMStructs::_"+prefix+name))
	}
	c := &colors{offsetMask: r.mem.Word(variable("AddressOffsetMask")), tableSize: s.size(prefix + "Forwarding")}
	c.isGenerational = prefix == "Z" && r.version != &jdk17
	c.movedBase = c.offsetMask + 1
	if !c.isGenerational {
		const remappedColor = 4
		c.movedBase *= remappedColor
		heap := r.mem.get(0, r.layout.javaHeap) + s.field(prefix+"CollectedHeap::_heap").offset
		c.badMask = variable("AddressBadMask")
		c.old = r.mem.Word(heap + s.field(prefix+"Heap::_forwarding_table").offset + wordSize)
		return c
	}
	c.youngMask = r.statics[youngMaskSymbol]
	c.oldMask = r.statics[oldMaskSymbol]
	c.young = r.mem.Word(r.mem.Word(r.statics[youngSymbol]) + tablesInGeneration)
	c.old = r.mem.Word(r.mem.Word(r.statics[oldSymbol]) + tablesInGeneration)
	if c.young == 0 || c.old == 0 || r.target.CPU.Machine() != elf.EM_X86_64 {
		return nil
	}
	return c
}

// follow returns where an object is now. It reads just the words that writeFollowing copies.
func (c *colors) follow(pointer uint64, word func(addr uint64) uint64) uint64 {
	addr := pointer
	if c.isGenerational {
		addr = pointer >> (firstRemapBit + bits.TrailingZeros64(pointer>>firstRemapBit) + 1)
	}
	if addr == 0 {
		return 0
	}
	tableIn := func(tables uint64) uint64 { return word(tables + addr&c.offsetMask>>granuleShift*wordSize) }
	var table uint64
	if c.isGenerational {
		isOldBad := pointer&word(c.oldMask) == 0
		if pointer&word(c.youngMask) == 0 && (!isOldBad || pointer&remembered != remembered) {
			table = tableIn(c.young)
		}
		if table == 0 && isOldBad {
			table = tableIn(c.old)
		}
	} else if pointer&word(c.badMask) != 0 {
		table = tableIn(c.old)
	}
	if table == 0 {
		return addr
	}
	return c.find(table, addr, word)
}

func (c *colors) find(table, addr uint64, word func(addr uint64) uint64) uint64 {
	const mostProbes = 1024
	from := (addr&c.offsetMask - word(table)) >> (word(table+tableAlignmentAt) % 64)
	mask := word(table+tableLengthAt) - 1
	hash := uint32(from)*(1<<15-1) - 1
	hash = (hash ^ hash>>12) * 5
	hash = (hash ^ hash>>4) * 2057
	hash ^= hash >> 16
	for probe := range uint64(mostProbes) {
		entry := word(table + c.tableSize + (uint64(hash)+probe)&mask*wordSize)
		if entry&1 == 0 {
			return addr // it is yet to move
		}
		if entry>>entryFromShift == from {
			return c.movedBase | entry>>1&entryToMask
		}
	}
	return 0
}

// writeFollowing replaces a pointer with what follow would return.
func (c *colors) writeFollowing(b *plan.Builder, addr plan.Slot) {
	b.Block(func(whole *plan.Block) {
		table := b.Constant(0)
		b.Block(func(choice *plan.Block) {
			pointer := b.Add(addr, 0)
			if c.isGenerational {
				writeStripping(b, addr)
			}
			whole.LeaveIf(plan.IsZero(addr))
			granule := b.ShiftRight(b.Mask(addr, c.offsetMask), granuleShift)
			lookIn := func(tables uint64) { b.Set(table, b.Keep(b.Index(b.Constant(tables), granule, wordSize), 0)) }
			colorIn := func(mask uint64) plan.Slot { return b.And(pointer, b.Keep(b.Constant(mask), 0)) }
			if !c.isGenerational {
				choice.LeaveIf(plan.IsZero(colorIn(c.badMask)))
				lookIn(c.old)
				return
			}
			oldColor := colorIn(c.oldMask)
			b.Block(func(young *plan.Block) {
				young.LeaveIf(plan.IsSet(colorIn(c.youngMask)))
				b.If(plan.IsZero(oldColor), func() { young.LeaveIf(plan.IsZero(b.Add(b.Mask(pointer, remembered), -remembered))) })
				lookIn(c.young)
			})
			choice.LeaveIf(plan.IsSet(table))
			choice.LeaveIf(plan.IsSet(oldColor))
			lookIn(c.old)
		})
		whole.LeaveIf(plan.IsZero(table))
		c.writeFinding(b, table, addr)
	})
}

func writeStripping(b *plan.Builder, pointer plan.Slot) {
	b.Block(func(*plan.Block) {
		b.Set(pointer, b.ShiftRight(pointer, firstRemapBit))
		b.Block(func(each *plan.Block) {
			each.LeaveIf(plan.IsZero(pointer))
			bit := b.Mask(pointer, 1)
			b.Set(pointer, b.ShiftRight(pointer, 1))
			each.RepeatIf(plan.IsZero(bit))
		})
	})
}

func (c *colors) writeFinding(b *plan.Builder, table, addr plan.Slot) {
	from := b.ShiftRightBy(b.Subtract(b.Mask(addr, c.offsetMask), b.Keep(table, 0)), b.Keep(table, tableAlignmentAt))
	mask := b.Add(b.Keep(table, tableLengthAt), -1)
	hash := b.Constant(math.MaxUint64)
	b.Set(hash, b.Index(hash, from, 1<<15-1))
	for _, round := range []struct{ shift, factor uint64 }{{12, 5}, {4, 2057}, {16, 1}} {
		b.Block(func(*plan.Block) {
			low := b.Mask(hash, math.MaxUint32)
			b.Set(hash, b.Index(plan.Zero, b.Xor(low, b.ShiftRight(low, round.shift)), int64(round.factor)))
		})
	}
	b.Block(func(probe *plan.Block) {
		entry := b.Keep(b.Index(table, b.And(hash, mask), wordSize), int64(c.tableSize))
		probe.LeaveIf(plan.IsZero(b.Mask(entry, 1)))
		b.Set(hash, b.Add(hash, 1))
		probe.RepeatIf(plan.Not(plan.Equal(b.ShiftRight(entry, entryFromShift), from)))
		b.Set(addr, b.Index(b.Constant(c.movedBase), b.Mask(b.ShiftRight(entry, 1), entryToMask), 1))
	})
}
