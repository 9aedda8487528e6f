package python

import "github.com/truestack-dev/truestack/internal/runtime/vm"

// conditionSize is that of a pthread_cond_t in glibc and musl. In a GIL, its mutex follows.
const conditionSize = 48

// Waits implements vm.Locks. A thread waits for a GIL if it sleeps on that GIL's condition.
func (i *interpreter) Waits(waiters []vm.Waiter) (map[int]vm.Lock, error) {
	waits := map[int]vm.Lock{}
	for _, gil := range i.gils() {
		condition := gil + uint64(i.gilCondition)
		var lock *vm.Lock
		for _, w := range waiters {
			if w.Futex == nil || w.Futex.Address-condition >= conditionSize {
				continue
			}
			if lock == nil {
				lock = i.gilAt(gil, waiters)
			}
			if lock.Owner != w.Stopped { // a thread that gives it up can wait there for its turn
				waits[w.TID] = *lock
			}
		}
	}
	return waits, nil
}

// gils returns the address of each interpreter's.
func (i *interpreter) gils() (gils []uint64) {
	if i.runtimeGIL != none {
		return []uint64{i.runtime + i.bias + uint64(i.runtimeGIL)}
	}
	for _, state := range i.interpreterStates() {
		gils = append(gils, i.word(state, i.interpreterGIL))
	}
	return gils
}

// gilAt leaves the wait untimed: its timeouts only make the waiter ask again.
func (i *interpreter) gilAt(gil uint64, waiters []vm.Waiter) *vm.Lock {
	lock := &vm.Lock{Kind: vm.GIL, Address: gil, Name: "GIL", RecordsOwner: true}
	// While its mutex is held, it may be locked and still name the holder before.
	isChanging := uint32(i.word(gil, i.gilCondition+conditionSize)) != 0
	lock.IsHeld = uint32(i.word(gil, i.gilLocked)) == 1 && !isChanging
	if lock.IsHeld {
		lock.Owner = vm.NewThreads(waiters, nil).WithRecord(i.word(i.word(gil, i.gilHolder), i.threadSelf))
	}
	return lock
}
