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
	slots []slot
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

// New returns an index that takes that many values without growing.
func New(room int) Index {
	if room < large {
		return Index{slots: make([]slot, 2*room+1)}
	}
	return Index{slots: make([]slot, room+room/4)}
}

// Up to this size an index is kept quick, and beyond it small.
const large = 1 << 19

// Find returns the number with that hash that is the wanted one.
func (x *Index) Find(hash uint64, isWanted func(int32) bool) (number int32, found bool) {
	for i := x.home(uint32(hash)); x.count > 0; i = x.after(i) {
		if s := x.slots[i]; s.next == 0 || s.hash == uint32(hash) && isWanted(s.next-1) {
			return s.next - 1, s.next != 0
		}
	}
	return 0, false
}

// Add returns the next number, which that hash finds from now on.
func (x *Index) Add(hash uint64) int32 {
	x.count++
	switch size := len(x.slots); {
	case size < large && x.count > size/2:
		x.grow(max(64, 2*size))
	case x.count > size-size/6:
		x.grow(size + size/2)
	}
	x.place(slot{uint32(hash), int32(x.count)})
	return int32(x.count - 1)
}

func (x *Index) grow(size int) {
	old := x.slots
	x.slots = make([]slot, size)
	for _, s := range old {
		if s.next != 0 {
			x.place(s)
		}
	}
}

func (x *Index) home(hash uint32) int { return int(uint64(hash) * uint64(len(x.slots)) >> 32) }

func (x *Index) after(i int) int {
	if i+1 == len(x.slots) {
		return 0
	}
	return i + 1
}

func (x *Index) place(s slot) {
	i := x.home(s.hash)
	for x.slots[i].next != 0 {
		i = x.after(i)
	}
	x.slots[i] = s
}
