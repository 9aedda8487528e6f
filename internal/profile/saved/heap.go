package saved

// The sample types of a heap, after the count. They have the names that pprof's own flags choose.
const (
	TypeLive      = "inuse_space"
	TypeAllocated = "alloc_space"
)
