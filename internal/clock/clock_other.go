//go:build !linux

package clock

// Now is 0 where no process can be sampled.
func Now() uint64 { return 0 }
