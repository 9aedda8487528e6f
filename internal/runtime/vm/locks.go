package vm

import (
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// Locks is the part that says which of the language's own locks its threads wait for.
type Locks interface {
	// Waits returns them by the waiter's ID. The process stands still, and its threads have been
	// walked. With an error, it still returns those that it could read.
	Waits(threads []Waiter) (map[int]Lock, error)
}

// A Library builds locks on futexes. Only a dump asks, and only about a file in which a thread sleeps.
type Library interface {
	// Load returns nil if the file is not the library's. It runs in a mapped.Guard.
	Load(file File) FutexLocks
}

// FutexLocks knows the locks of one file. It reads nothing but copies, so the process may run again.
type FutexLocks interface {
	// LockOf says what a futex is a part of. The frames are the waiter's innermost ones, as the file's own addresses.
	LockOf(futex *Futex, frames []uint64, threads *Threads) (lock Lock, ok bool)
}

// A LockKind is spelled as a dump shows it.
type LockKind string

// The kinds.
const (
	Mutex     LockKind = "mutex"
	RWLock    LockKind = "rwlock"
	Join      LockKind = "join" // its owner is the thread that is to end
	Condition LockKind = "condition"
	Semaphore LockKind = "semaphore"
	Monitor   LockKind = "monitor"
	Parked    LockKind = "synchronizer" // what a Java thread has parked for, such as a ReentrantLock
	GIL       LockKind = "gil"
	BareFutex LockKind = "futex" // nothing is known of what it is a part of
)

// A Lock is what a thread waits for.
type Lock struct {
	Kind    LockKind
	Address uint64 // 0 if it is not known
	Name    string // if empty, that of the variable at the address
	IsTimed bool   // the waiter will give up

	// RecordsOwner says that such a lock names who holds it, and IsHeld that this one does so now.
	RecordsOwner, IsHeld bool
	// Owner is nil unless that is one of the process's threads.
	Owner *capture.Stopped
}

// A Waiter is a thread that may be blocked.
type Waiter struct {
	*capture.Stopped
	Futex *Futex // nil unless it sleeps on one
}

// A Futex is a word on which a thread sleeps.
type Futex struct {
	Waiter  *capture.Stopped
	Address uint64
	Value   uint32 // that the thread saw in it
	// The operation. FUTEX_WAIT_BITSET takes a deadline, and with FUTEX_LOCK_PI the word holds the owner's ID.
	IsBitset, InheritsPriority bool
	IsShared, IsTimed          bool
	// Around holds the word, and what could be read of FutexReach bytes on each side.
	Around unwind.Region
}

// FutexReach covers the fields of any lock.
const FutexReach = 32

// Field returns the 32 bits at an address near the word.
func (f *Futex) Field(addr uint64) (value uint32, ok bool) {
	data, ok := f.Around.Slice(addr, 4)
	if !ok {
		return 0, false
	}
	return binary.LittleEndian.Uint32(data), true
}

// Threads finds a thread by what a lock records of it. Its methods return nil if there is none.
type Threads struct {
	byID   map[int]*capture.Stopped
	byPage map[uint64]*capture.Stopped // of the thread pointer
}

// ThreadRecordSize bounds a C library's record of a thread, which starts or ends at the thread pointer. No other thread's is as near.
const ThreadRecordSize = 4096

// NewThreads takes the IDs that the process itself has for those threads where they differ from ours.
func NewThreads(waiters []Waiter, ownIDs map[int]int) *Threads {
	t := &Threads{byID: map[int]*capture.Stopped{}, byPage: map[uint64]*capture.Stopped{}}
	for _, w := range waiters {
		id, differs := ownIDs[w.TID]
		if !differs {
			id = w.TID
		}
		t.byID[id] = w.Stopped
		if w.ThreadPointer != 0 {
			t.byPage[w.ThreadPointer/ThreadRecordSize] = w.Stopped
		}
	}
	return t
}

// WithID takes an ID as the process itself sees it.
func (t *Threads) WithID(id int) *capture.Stopped { return t.byID[id] }

// WithRecord takes a pthread_t, or any address in the record that it points to.
func (t *Threads) WithRecord(addr uint64) *capture.Stopped {
	page := addr / ThreadRecordSize
	for _, near := range []uint64{page, page - 1, page + 1} {
		if thread := t.byPage[near]; thread != nil && min(thread.ThreadPointer-addr, addr-thread.ThreadPointer) < ThreadRecordSize {
			return thread
		}
	}
	return nil
}
