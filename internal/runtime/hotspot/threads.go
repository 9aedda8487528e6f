package hotspot

import (
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// A javaThread is the JVM's record of one of the system's threads.
type javaThread struct {
	addr  uint64
	stack vm.Span
}

// threadList is the JVM's, as it was last read.
type threadList struct {
	threads []javaThread
	readAt  uint64
}

func (r *reader) stackOf(thread uint64) vm.Span {
	l := &r.layout.thread
	base := r.mem.get(thread, l.stackBase)
	return vm.Span{Start: base - r.mem.get(thread, l.stackSize), End: base}
}

func (r *reader) listThreads() []javaThread {
	const mostThreads, keptFor = 1 << 16, uint64(50 * time.Millisecond)
	l, now := &r.layout.thread, clock.Now()
	if r.readAt != 0 && (now < r.readAt+keptFor || r.target.PID == 0) {
		return r.threads
	}
	list := r.mem.get(0, l.all)
	first := r.mem.get(list, l.elements)
	r.threads = r.threads[:0]
	for pointer := range slices.Chunk(r.mem.Span(first, first+wordSize*min(r.mem.get(list, l.count), mostThreads)), wordSize) {
		addr := vm.WordAt(pointer, 0)
		r.threads = append(r.threads, javaThread{addr, r.stackOf(addr)})
	}
	r.readAt = clock.Now()
	r.readAt += 20 * (r.readAt - now) // thousands of threads take long
	return r.threads
}

// threadObject returns the java.lang.Thread of a JavaThread.
func (o *objects) threadObject(thread uint64) uint64 {
	return o.handle(thread + o.layout.thread.object.offset)
}

// ThreadName implements vm.ThreadNamer. A thread is known by its stack, since its ID is another in a container.
func (r *reader) ThreadName() (name string, ok bool) {
	o := r.heapObjects()
	if o == nil {
		return "", false
	}
	threads := r.listThreads()
	i := slices.IndexFunc(threads, func(t javaThread) bool { return t.stack.Contains(r.target.Walked.SP) })
	if i < 0 {
		return "", false
	}
	read := func() string {
		if o.isMoving() || r.stackOf(threads[i].addr) != threads[i].stack {
			return ""
		}
		return o.text(o.follow(o.threadObject(threads[i].addr), "name"))
	}
	name = read()
	if r.cannotChange() {
		return name, name != ""
	}
	// Its objects may have moved meanwhile, and its stack goes to another thread once it has ended.
	return name, name != "" && read() == name && r.target.HasThread(r.target.Walked.Thread)
}
