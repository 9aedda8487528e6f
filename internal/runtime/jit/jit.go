// Package jit walks and names the code of any JIT, from its instructions and from what it announces
// in a jitdump file, a perf map or the GDB JIT interface.
//
// Announcements lag: Node buffers megabytes of its jitdump, and a JVM writes its perf map at exit.
// So a walk does not name a frame. It notes a sighting, which is an address and the times between
// which the same instructions were seen there, and that is the frame's token. A sighting is named
// as late as possible, and only if one function was at the address all that while.
package jit

import (
	"math"
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A source is one way in which a JIT announces code.
type source interface {
	// update takes in what has been announced since the time of the last update, up to now.
	update(since, now uint64)
	codes() *timeline
	close()
}

type reader struct {
	target  *vm.Target
	sources []source // from the one that knows most
	gdb     *gdbSource
	memory  pages
	// updatedAt is the time up to which the sources and the pages have been read.
	updatedAt uint64
	filesSeen int    // how many the process had mapped by then
	askedAt   uint64 // when it was last asked about an address, or attached
	settledAt int    // the number of changes to the timelines when sightings were last settled

	table     *table
	latest    map[uint64]*sighting // by address
	unsettled []*sighting
	analyzers map[*function]*flow.Analyzer
}

const maxDelay = 20 * time.Millisecond

// Runtime is the vm.Runtime of every process that has generated code.
type Runtime struct{}

type generated struct{}

// Load implements vm.Runtime.
func (Runtime) Load(file vm.File) (vm.Binary, error) {
	if !file.Generated {
		return nil, nil
	}
	return generated{}, nil
}

func (generated) Attach(target *vm.Target, _ vm.Mapped) vm.Instance {
	r := &reader{
		target: target, memory: pages{from: target.Memory}, gdb: &gdbSource{target: target, memory: vm.Memory{ReaderAt: target.Memory}},
		analyzers: map[*function]*flow.Analyzer{},
	}
	r.sources = []source{&dumpSource{target: target}, r.gdb, &mapSource{target: target, finder: findPerfMap(target)}}
	r.askedAt = r.now()
	r.newTable()
	return r
}

func (r *reader) Claims() vm.Span { return vm.Span{} }

// MaxDelay implements vm.Follower. There is no haste while another runtime answers for all the generated code.
func (r *reader) MaxDelay() time.Duration {
	const idleAfter = uint64(time.Second)
	hasNews := slices.ContainsFunc(r.sources, func(s source) bool { return s.codes().changes > 0 })
	if !hasNews && r.now() > r.askedAt+idleAfter {
		return math.MaxInt64
	}
	return maxDelay
}

// Watch implements vm.Watcher. Of several that have held an address, the last counts only from the
// first reading on. A list for debuggers keeps no history, so it has to be read often.
func (r *reader) Watch() {
	if r.updatedAt == 0 || r.gdb.needsUpdate(r.now()) {
		r.update()
	}
}

// IsRestless implements vm.Watcher.
func (r *reader) IsRestless() bool { return r.gdb.codes().changes > 0 }

func (r *reader) Lookup(addr, time uint64, _ vm.Mapping) (codemap.Range[*unwind.Code], bool) {
	seen := r.sight(addr, r.catchUp(time))
	r.askedAt = max(r.askedAt, r.updatedAt)
	return codemap.Range[*unwind.Code]{Start: addr, End: addr + 1, Code: seen.code}, true
}

// catchUp reads the sources if they may have more to say about a time, and returns that time. A
// snapshot with no time is taken to be of the present.
func (r *reader) catchUp(time uint64) uint64 {
	// A reading can be later than a sample, and yet come before the news that the jitdump was mapped.
	if len(r.target.Files) != r.filesSeen {
		r.update()
	}
	timeless := time == 0 || time == codemap.Now
	if !timeless && time <= r.updatedAt {
		return time
	}
	if now := r.now(); r.updatedAt == 0 || time <= now && !timeless || now-r.updatedAt > uint64(maxDelay) {
		r.update()
	}
	if timeless {
		return r.updatedAt
	}
	return min(time, r.updatedAt)
}

func (r *reader) now() uint64 {
	if r.target.PID == 0 {
		return math.MaxInt64 // the time of a core's threads, and later than any sample
	}
	return clock.Now()
}

func (r *reader) update() {
	now, changes := r.now(), 0
	for _, s := range r.sources {
		s.update(r.updatedAt, now)
		changes += s.codes().changes
	}
	r.updatedAt = now
	r.filesSeen = len(r.target.Files)
	r.memory.forget()
	// Looking into a long history is slow, so it is kept short.
	const changesToKeep = 4096
	if changes > r.settledAt+changesToKeep && r.target.PID != 0 {
		r.settledAt = changes
		r.forgetPast()
	}
}

// at returns the function at an address, with its place there, or none.
func (r *reader) at(addr, time uint64) placed {
	for _, s := range r.sources {
		if found, ok := s.codes().Lookup(addr, time); ok {
			return placed{found.Code, found.Bias}
		}
	}
	return placed{}
}

// Close names all that has been seen, since the files may then go.
func (r *reader) Close() error {
	r.settleAll()
	for _, s := range r.sources {
		s.close()
	}
	*r = reader{}
	return nil
}

// A table is the sightings that the tokens of one module stand for.
type table struct {
	reader    *reader
	module    *stack.Module
	sightings []*sighting
}

// newTable starts another module, so that the last can be freed once no profile refers to it.
func (r *reader) newTable() {
	r.table = &table{reader: r}
	r.table.module = &stack.Module{Path: marks.AnnouncedCode, Symbols: r.table}
	r.latest = map[uint64]*sighting{}
}

// Symbols implements stack.SymbolSource.
func (t *table) Symbols(_, token uint64) []stack.Symbol {
	if token-1 >= uint64(len(t.sightings)) {
		return nil
	}
	s := t.sightings[token-1]
	if s.unsettled {
		t.reader.settleAll()
	}
	return s.symbols
}
