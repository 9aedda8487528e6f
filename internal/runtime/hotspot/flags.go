package hotspot

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// checkNonSafepoints is called on naming a pc that lies between safepoints.
func (r *reader) checkNonSafepoints() {
	if r.checkedNonSafepoints {
		return
	}
	r.checkedNonSafepoints = true
	if on, found := r.flag("DebugNonSafepoints"); found && !on {
		r.target.Warn(vm.Doubt("the JVM runs without DebugNonSafepoints, so the inlined frames and lines of running code are approximate; start it with " + InlineOptions))
	}
}

// checkCounters warns of a JVM in which nothing tells that a class has been unloaded.
func (r *reader) checkCounters() {
	if r.classFrees.found || r.cannotChange() {
		return
	}
	uncounted, _ := r.flag("UseShenandoahGC")
	if unloads, _ := r.flag("ClassUnloading"); uncounted && unloads {
		r.target.Warn(vm.Doubt("the JVM runs Shenandoah and its libjvm.so has no symbol table, so a class that is unloaded may lend its names to the next one; " +
			"use a JDK that is not stripped, another collector, or -XX:-ClassUnloading"))
	}
}

// flag reads one of the JVM's boolean options.
func (r *reader) flag(name string) (on, found bool) {
	l := &r.layout.flag
	const maxFlags = 1 << 13
	all := r.mem.get(0, l.all)
	table := r.mem.Span(all, all+min(r.mem.get(0, l.count), maxFlags)*l.size)
	for flag := range slices.Chunk(table, int(l.size)) {
		if r.mem.cString(l.name.in(flag)) == name {
			value := r.mem.Peek(l.value.in(flag), 1)
			return len(value) == 1 && value[0] != 0, len(value) == 1
		}
	}
	return false, false
}
