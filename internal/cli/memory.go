package cli

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// tightHeap is a size that the heap does not pass for garbage alone. The collector would let it
	// grow to twice what is in use, which is quick while that is little.
	tightHeap = 256 << 20
	// Beyond that, garbage may take this share of what is in use.
	leastHeadroom = 8
)

// holdHeapTight keeps a large profile from taking twice its size, unless the user has tuned the collector.
var holdHeapTight = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" && debug.SetMemoryLimit(-1) == math.MaxInt64 {
		followHeap(struct{}{})
	}
})

// followHeap runs again after each collection: a fixed limit would make the collector run without
// pause once more than that is in use.
func followHeap(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	inUse := int64(live[0].Value.Uint64())
	debug.SetMemoryLimit(max(tightHeap, inUse+inUse/leastHeadroom+24<<20))
	runtime.AddCleanup(new([32]byte), followHeap, struct{}{})
}
