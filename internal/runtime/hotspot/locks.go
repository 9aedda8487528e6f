package hotspot

import (
	"cmp"
	"errors"
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// The values of Thread.threadStatus, which are those of JVMTI, for a thread that waits for a lock.
const statusBlocked, statusParked, statusParkedTimed = 0x401, 0x291, 0x2a1

// lockFields has a size of 0 for a field that the release lacks.
type lockFields struct {
	object, owner, stackLocker field // of an ObjectMonitor
	ownerID, lockStack         field // of a JavaThread
	top, base                  field // of its LockStack
}

// A lockReader reads the JVM at one instant.
type lockReader struct {
	*objects
	lockFields
	all []lockingThread
}

type lockingThread struct {
	javaThread
	stopped *capture.Stopped // nil if it has not started, or has ended
	self    uint64           // its java.lang.Thread
}

// Waits implements vm.Locks.
func (r *reader) Waits(waiters []vm.Waiter) (map[int]vm.Lock, error) {
	if r.layout == nil || len(waiters) == 0 {
		return nil, nil
	}
	r.advance(codemap.Now)
	o := r.heapObjects()
	switch {
	case o == nil:
		return nil, nil
	case o.isMoving():
		return nil, errors.New("the locks of Java threads are not shown, since the collector was moving them; dump again")
	}
	s := r.structs.fields
	l := lockReader{objects: o, all: o.matchThreads(waiters), lockFields: lockFields{
		object: s["ObjectMonitor::_object"], owner: s["ObjectMonitor::_owner"], stackLocker: s["ObjectMonitor::_stack_locker"],
		ownerID: s["JavaThread::_monitor_owner_id"], lockStack: s["JavaThread::_lock_stack"], top: s["LockStack::_top"], base: s["LockStack::_base[0]"],
	}}
	owners := map[uint64]vm.Lock{} // many threads can wait for one monitor
	waits := map[int]vm.Lock{}
	for _, thread := range l.all {
		if thread.stopped == nil {
			continue
		}
		var lock vm.Lock
		switch status := l.statusOf(thread.self); status {
		case statusBlocked: // the second is that of a thread which has been notified
			monitor := cmp.Or(l.mem.get(thread.addr, l.layout.thread.pendingMonitor), l.mem.get(thread.addr, l.layout.thread.waitingMonitor))
			if _, known := owners[monitor]; !known && monitor != 0 {
				owners[monitor] = l.monitorAt(monitor)
			}
			lock = owners[monitor]
		case statusParked, statusParkedTimed:
			lock = l.synchronizerAt(l.follow(thread.self, "parkBlocker"))
			lock.IsTimed = status == statusParkedTimed
		}
		// A thread's status changes only after it has got its monitor.
		hasGotIt := lock.Kind == vm.Monitor && lock.Owner == thread.stopped
		if lock.Name != "" && !hasGotIt {
			waits[thread.stopped.TID] = lock
		}
	}
	return waits, nil
}

// matchThreads knows a thread by its stack, since its ID is another in a container.
func (o *objects) matchThreads(waiters []vm.Waiter) (threads []lockingThread) {
	spOf := func(w vm.Waiter) uint64 {
		sp, _ := w.Snapshot.Regs.Get(o.target.CPU.Layout().SP)
		return sp
	}
	for _, w := range waiters {
		if o.readAt < w.Snapshot.Time && o.target.PID != 0 {
			o.readAt = 0 // the list is from before the halt
		}
	}
	waiters = slices.SortedFunc(slices.Values(waiters), func(a, b vm.Waiter) int { return cmp.Compare(spOf(a), spOf(b)) })
	for _, listed := range o.listThreads() {
		thread := lockingThread{javaThread: listed, self: o.threadObject(listed.addr)}
		i := sort.Search(len(waiters), func(i int) bool { return spOf(waiters[i]) >= listed.stack.Start })
		if i < len(waiters) && listed.stack.Contains(spOf(waiters[i])) {
			thread.stopped = waiters[i].Stopped
		}
		threads = append(threads, thread)
	}
	return threads
}

func (l *lockReader) statusOf(thread uint64) uint32 {
	if l.version != &jdk17 {
		thread = l.follow(thread, "holder")
	}
	return uint32(vm.WordAt(l.bytesOf(thread, "threadStatus"), 0))
}

func (l *lockReader) find(matches func(*lockingThread) bool) *capture.Stopped {
	for i := range l.all {
		if matches(&l.all[i]) {
			return l.all[i].stopped
		}
	}
	return nil
}

func (l *lockReader) lockOn(kind vm.LockKind, object uint64) vm.Lock {
	return vm.Lock{Kind: kind, Address: object, Name: externalName(l.classOf(object).name)}
}

// monitorAt takes an ObjectMonitor. A thread that locked the object before it had one is not named in it.
func (l *lockReader) monitorAt(monitor uint64) vm.Lock {
	const anonymous, beingDeflated = 1, 2
	object := l.handle(monitor + l.object.offset)
	lock := l.lockOn(vm.Monitor, object)
	owner := l.mem.get(monitor, l.owner)
	lock.RecordsOwner = l.owner.size != 0
	lock.IsHeld = owner != 0 && owner != beingDeflated && int64(owner) != -1
	switch {
	case !lock.IsHeld:
	case owner == anonymous:
		locker := l.mem.get(monitor, l.stackLocker)
		lock.Owner = l.find(func(t *lockingThread) bool { return t.stack.Contains(locker) || l.isOnLockStack(t, object) })
	case l.ownerID.size != 0:
		lock.Owner = l.find(func(t *lockingThread) bool { return l.mem.get(t.addr, l.ownerID) == owner })
	default:
		lock.Owner = l.find(func(t *lockingThread) bool { return t.addr == owner || t.stack.Contains(owner) })
	}
	return lock
}

func (l *lockReader) isOnLockStack(thread *lockingThread, object uint64) bool {
	if l.lockStack.size == 0 {
		return false
	}
	lockStack := thread.addr + l.lockStack.offset
	first, end := lockStack+l.base.offset, thread.addr+l.mem.get(lockStack, field{offset: l.top.offset, size: 4})
	if end <= first {
		return false
	}
	for entry := range slices.Chunk(l.mem.Peek(first, end-first), wordSize) {
		if l.identity(vm.WordAt(entry, 0)) == l.identity(object) {
			return true
		}
	}
	return false
}

// synchronizerAt takes any object that a thread has parked for. Only an AbstractOwnableSynchronizer can name an owner.
func (l *lockReader) synchronizerAt(object uint64) vm.Lock {
	lock := l.lockOn(vm.Parked, object)
	owner := l.follow(object, "exclusiveOwnerThread")
	lock.IsHeld = owner != 0
	lock.RecordsOwner = lock.IsHeld || slices.Contains(exclusiveLocks, lock.Name)
	if lock.IsHeld {
		lock.Owner = l.find(func(t *lockingThread) bool { return l.identity(t.self) == l.identity(owner) })
	}
	return lock
}

// exclusiveLocks have an owner whenever they are held, unlike latches and read locks, which have the same field.
var exclusiveLocks = []string{"java.util.concurrent.locks.ReentrantLock$NonfairSync", "java.util.concurrent.locks.ReentrantLock$FairSync"}
