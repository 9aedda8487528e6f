package capture

// Awaited is what a system call's arguments say of a wait.
type Awaited struct {
	Kind  AwaitedKind
	Futex uint64 // the address of an [AwaitedFutex]
	// SharedValue is what a futex that is not private to its process holds. To join a thread, that is its ID.
	SharedValue uint32
}

// AwaitedKind is the sort of thing that a thread waits for.
type AwaitedKind uint8

// The last three are those of poll and select, by their descriptors.
const (
	AwaitedUnknown AwaitedKind = iota
	AwaitedFutex
	AwaitedTime
	AwaitedPipe
	AwaitedSocket
)

// A Wake is the end of a thread's wait.
type Wake struct {
	Woken Thread
	By    Waker
	// Argument is the first of the system call that a [WakerThread] is in. To wake a futex, that is its address.
	Argument uint64
}

// A Waker is who has ended a wait.
type Waker uint8

// Only the first has a thread and a stack.
const (
	WakerThread   Waker = iota // of the target
	WakerKernel                // a timer, an interrupt or a thread of the kernel's
	WakerOutsider              // a process outside the target
)
