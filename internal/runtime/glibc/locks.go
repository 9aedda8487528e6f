package glibc

import (
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// A layout has the offsets that differ between CPUs.
type layout struct{ mutexKind, rwlockWriter uint64 }

func layoutOf(file vm.File) layout {
	if file.ELF.WordSize == 8 {
		return layout{mutexKind: 16, rwlockWriter: 24}
	}
	return layout{mutexKind: 12, rwlockWriter: 28}
}

const (
	mutexOwner = 8
	// A plain mutex that has waiters holds this. A robust one, or one that inherits priority, holds its owner's ID and flags.
	contended          = 2
	hasWaiters, idBits = 1 << 31, 1<<30 - 1
	// The bits of a mutex's kind.
	isRobust, inheritsPriority, knownKinds = 16, 32, 1<<10 - 1

	// The words of an rwlock that a thread can sleep on, and the values that it has then seen.
	rwlockReaders, rwlockPhase, rwlockWriters = 0, 8, 12
	awaitsReaders, awaitsWriter               = 2, 3
	// The flags in its count of readers.
	isWritePhase, isWriteLocked, readersWait = 1, 2, 4
)

func (l layout) lockOf(operation operation, futex *vm.Futex, threads *vm.Threads) (vm.Lock, bool) {
	switch operation {
	case lockMutex:
		return l.mutex(futex, threads)
	case lockForReading, lockForWriting:
		return l.rwlock(operation, futex, threads)
	case join:
		return joined(futex, threads)
	case awaitSemaphore:
		return vm.Lock{Kind: vm.Semaphore, Address: futex.Address, IsTimed: futex.IsTimed}, true
	}
	// A thread that has been signalled must take its mutex back, which it does with no deadline.
	if !futex.IsBitset && !futex.IsTimed {
		if lock, ok := l.mutex(futex, threads); ok {
			return lock, true
		}
	}
	return vm.Lock{Kind: vm.Condition, Address: futex.Address, IsTimed: futex.IsTimed}, true
}

func (l layout) mutex(futex *vm.Futex, threads *vm.Threads) (vm.Lock, bool) {
	word, hasWord := futex.Field(futex.Address)
	owner, _ := futex.Field(futex.Address + mutexOwner)
	kind, hasKind := futex.Field(futex.Address + l.mutexKind)
	var fits bool
	switch {
	case !hasWord || !hasKind || kind&^knownKinds != 0:
	case kind&inheritsPriority != 0:
		fits, owner = futex.InheritsPriority, word&idBits
	case kind&isRobust != 0:
		fits, owner = futex.Value&hasWaiters != 0, word&idBits
	default:
		fits = futex.Value == contended && word <= contended
	}
	lock := vm.Lock{Kind: vm.Mutex, Address: futex.Address, IsTimed: futex.IsTimed, RecordsOwner: true}
	if word != 0 && owner != 0 {
		lock.IsHeld, lock.Owner = true, threads.WithID(int(owner))
	}
	// The kernel hands such a mutex to a waiter before that has woken.
	if futex.InheritsPriority && lock.Owner == futex.Waiter {
		lock.IsHeld, lock.Owner = false, nil
	}
	return lock, fits
}

func (l layout) rwlock(operation operation, futex *vm.Futex, threads *vm.Threads) (vm.Lock, bool) {
	lock := vm.Lock{Kind: vm.RWLock, IsTimed: futex.IsTimed}
	switch isWriter := operation == lockForWriting; {
	case isWriter && futex.Value == awaitsWriter:
		lock.Address = futex.Address - rwlockWriters
	case isWriter && futex.Value == awaitsReaders, !isWriter && futex.Value == awaitsWriter:
		lock.Address = futex.Address - rwlockPhase
	case !isWriter && futex.Value&readersWait != 0:
		lock.Address = futex.Address - rwlockReaders
	default:
		return lock, false
	}
	readers, hasReaders := futex.Field(lock.Address + rwlockReaders)
	writer, hasWriter := futex.Field(lock.Address + l.rwlockWriter)
	lock.RecordsOwner = readers&isWritePhase != 0 // readers are only counted
	if lock.RecordsOwner && readers&isWriteLocked != 0 && writer != 0 {
		lock.IsHeld, lock.Owner = true, threads.WithID(int(writer))
	}
	return lock, hasReaders && hasWriter
}

// joined knows that the word is in the record of the thread that is to end, and that the kernel clears it then.
func joined(futex *vm.Futex, threads *vm.Threads) (vm.Lock, bool) {
	const highestState = 3 // newer versions keep a state there, and older ones the thread's ID
	word, ok := futex.Field(futex.Address)
	lock := vm.Lock{Kind: vm.Join, IsTimed: futex.IsTimed, RecordsOwner: true, IsHeld: word != 0}
	if lock.IsHeld {
		lock.Owner = threads.WithRecord(futex.Address)
	}
	if lock.Owner == nil && word > highestState { // a thread that was left asleep shows no thread pointer
		lock.Owner = threads.WithID(int(word))
	}
	return lock, ok && futex.IsShared
}
