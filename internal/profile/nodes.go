package profile

import (
	"math/bits"
	"math/rand/v2"
)

// A nodeTable finds nodes by a hash that its user chooses and confirms. Its memory is cold whenever a
// batch of samples arrives, and unlike a map it lets the CPU fetch the slots of a whole stack at once.
type nodeTable struct {
	slots []nodeSlot // a power of two, and at most half full
	count int
}

type nodeSlot struct {
	hash uint32
	next NodeID // the node's ID plus one, or 0 if the slot is free
}

// seed keeps a file from choosing frames that collide.
var seed = rand.Uint64()

func mix(hash, word uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(hash^word^seed, odd)
	return high ^ low
}

// find returns the node with that hash that is the wanted one, or NoNode.
func (t *nodeTable) find(hash uint64, isWanted func(NodeID) bool) NodeID {
	mask := uint32(len(t.slots) - 1)
	for i := uint32(hash); t.count > 0; i++ {
		if slot := t.slots[i&mask]; slot.next == 0 || slot.hash == uint32(hash) && isWanted(slot.next-1) {
			return slot.next - 1
		}
	}
	return NoNode
}

func (t *nodeTable) add(hash uint64, id NodeID) {
	if t.count++; 2*t.count > len(t.slots) {
		old := t.slots
		t.slots = make([]nodeSlot, max(64, 2*len(old)))
		for _, slot := range old {
			if slot.next != 0 {
				t.place(slot)
			}
		}
	}
	t.place(nodeSlot{uint32(hash), id + 1})
}

func (t *nodeTable) place(slot nodeSlot) {
	i, mask := slot.hash, uint32(len(t.slots)-1)
	for t.slots[i&mask].next != 0 {
		i++
	}
	t.slots[i&mask] = slot
}
