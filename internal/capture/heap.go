package capture

// A HeapEvent is a step in the life of a block or a mapping. Its sample's Value is the number of bytes.
type HeapEvent struct {
	Change  HeapChange
	PID     int    // unless the change is to a block
	ID      uint64 // of the call that made the block or the mapping
	Address uint64 // of a mapping
}

// A HeapChange says what a [HeapEvent] is.
type HeapChange uint8

// Only HeapAllocating and HeapMapping come with a thread and a stack.
const (
	HeapAllocating HeapChange = iota // the bytes are those that the block stands for
	HeapFailed
	HeapFreed // it may be lost, since the source knows which blocks are live
	HeapMapping
	HeapRemapping // comes before its HeapMapping, with the old place
	HeapMapped    // the address is 0 if the call has failed
	HeapUnmapped
)
