package vm

// A Collector is a Runtime whose objects lie in a heap of its own, which no allocator's probes see.
type Collector interface {
	// HeapName says whose heap that is, as in "the heap of Go".
	HeapName() string
}
