package arch

// A Fault is why a CPU left a program for a handler.
type Fault struct {
	Cause string // empty if there was none
	// Address is the one that the program asked for, if HasAddress.
	Address    uint64
	HasAddress bool
}
