// Package hashindex finds the numbers of values that are kept elsewhere.
package hashindex

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

// An Index numbers values from 0, by a hash that its user chooses and confirms. Unlike a map it holds
// no second copy of a value, and lets the CPU fetch the slots of a whole stack at once. The zero Index is empty.
type Index struct {
	slots []slot // a power of two
	count int
}

type slot struct {
	hash uint32
	next int32 // the number plus one, or 0 if the slot is free
}

// The seeds keep a file from choosing values that collide.
var (
	wordSeed  = rand.Uint64()
	valueSeed = maphash.MakeSeed()
)

// Mix adds a word to a hash.
func Mix(hash, word uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(hash^word^wordSeed, odd)
	return high ^ low
}

// Of hashes any value.
func Of[T comparable](value T) uint64 { return maphash.Comparable(valueSeed, value) }

// OfBytes hashes text.
func OfBytes(text []byte) uint64 { return maphash.Bytes(valueSeed, text) }

// Find returns the number with that hash that is the wanted one.
func (x *Index) Find(hash uint64, isWanted func(int32) bool) (number int32, found bool) {
	mask := uint32(len(x.slots) - 1)
	for i := uint32(hash); x.count > 0; i++ {
		if s := x.slots[i&mask]; s.next == 0 || s.hash == uint32(hash) && isWanted(s.next-1) {
			return s.next - 1, s.next != 0
		}
	}
	return 0, false
}

// Add returns the next number, which that hash finds from now on.
func (x *Index) Add(hash uint64) int32 {
	x.count++
	if x.count > x.room() {
		old := x.slots
		x.slots = make([]slot, max(64, 2*len(old)))
		for _, s := range old {
			if s.next != 0 {
				x.place(s)
			}
		}
	}
	x.place(slot{uint32(hash), int32(x.count)})
	return int32(x.count - 1)
}

// room keeps a small index quick, and a large one small.
func (x *Index) room() int {
	const large = 1 << 20
	if len(x.slots) < large {
		return len(x.slots) / 2
	}
	return len(x.slots) / 8 * 7
}

func (x *Index) place(s slot) {
	i, mask := s.hash, uint32(len(x.slots)-1)
	for x.slots[i&mask].next != 0 {
		i++
	}
	x.slots[i&mask] = s
}
