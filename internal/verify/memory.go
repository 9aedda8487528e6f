package verify

import "github.com/truestack-dev/truestack/internal/unwind"

const (
	redZone = 128
	// margin covers what lies just beyond a known frame, such as a signal's context.
	margin      = 1024
	firstReach  = 8 << 10
	maxStackLen = 64 << 20
)

// A RuntimeReader is a Target that can add a runtime's own records, and the stacks that they lead
// to, to a snapshot.
type RuntimeReader interface {
	AddRuntime(snapshot *unwind.Snapshot)
}

// A stackReader copies the stacks that a thread's frames are on.
type stackReader struct {
	target   Target
	snapshot unwind.Snapshot
	buffer   []byte
	used     int
	stop     *Stop
	// cut says that the last region ended before the length asked for.
	cut bool
	// open says that there are callers which were not seen, so the stack's end is not known.
	open       bool
	hasRuntime bool
}

func (r *stackReader) read(stop *Stop, t *thread) *unwind.Snapshot {
	r.snapshot = unwind.Snapshot{Regs: stop.Regs, Time: stop.Time, Regions: r.snapshot.Regions[:0]}
	r.stop, r.used, r.hasRuntime = stop, 0, false
	low, high := t.at.sp, t.at.sp
	include := func(sp uint64) {
		if sp < low-min(low, redZone) || sp > high+maxFrame {
			r.add(low, high+margin)
			low, high = sp, sp
		}
		high = max(high, sp)
	}
	if t.home.left {
		include(t.home.sp)
	}
	for c := t.top; c != nil; c = c.caller {
		r.open = c.older != nil
		include(c.sp)
		if c.callerHome.left {
			include(c.callerHome.sp)
		}
	}
	r.add(low, high+margin+t.reach)
	return &r.snapshot
}

func (r *stackReader) add(low, high uint64) {
	size := int(min(high-low, maxStackLen)) + redZone
	if r.used+size > len(r.buffer) {
		r.buffer, r.used = make([]byte, 2*(len(r.buffer)+size)), 0
	}
	for _, below := range []uint64{redZone, 0} {
		data := r.buffer[r.used : r.used+size]
		n, _ := r.target.ReadAt(data, int64(low-below))
		r.cut = n < size
		if n > 0 {
			r.snapshot.Regions = append(r.snapshot.Regions, unwind.Region{Addr: low - below, Data: data[:n]})
			r.used += n
			return
		}
	}
}

// extend reads more for a walk that ran out of memory, and reports whether there was any to try.
// A runtime with tasks has told of all its stacks.
func (r *stackReader) extend(t *thread, hasTasks bool) bool {
	if runtime, ok := r.target.(RuntimeReader); ok && !r.hasRuntime {
		runtime.AddRuntime(&r.snapshot)
		r.hasRuntime = true
		return true
	}
	const maxReach = 1 << 20
	if r.cut || !r.open || t.reach >= maxReach || hasTasks {
		return false
	}
	t.reach = max(firstReach, 2*t.reach)
	r.read(r.stop, t)
	return true
}
