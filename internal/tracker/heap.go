package tracker

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A ledger holds the sampled blocks and the mappings that may still be live.
type ledger struct {
	blocks  map[uint64]allocation // by ID
	mapping map[uint64]allocation // the calls of mmap and mremap in progress
	moving  map[uint64][]region   // what each mremap in progress has taken
	current map[int]*heap         // by process
	ended   []*heap               // of processes whose ID has been used again
}

// A heap is that of one program in one process. A child starts with none: what it inherits counts once, for its parent.
type heap struct {
	regions    []region // in order of address
	isReplaced bool     // by an exec
}

// An allocation's sample has its bytes as Allocated.
type allocation struct {
	sample profile.Sample
	in     *heap
}

type region struct {
	start, end uint64
	sample     profile.Sample
}

func newLedger() ledger {
	return ledger{blocks: map[uint64]allocation{}, mapping: map[uint64]allocation{}, moving: map[uint64][]region{}, current: map[int]*heap{}}
}

func (l *ledger) heapOf(pid int) *heap {
	if l.current[pid] == nil {
		l.current[pid] = &heap{}
	}
	return l.current[pid]
}

// exec frees all that a process has.
func (l *ledger) exec(pid int) {
	if h := l.current[pid]; h != nil {
		*h = heap{isReplaced: true}
		delete(l.current, pid)
	}
}

// begin keeps what an earlier process with the ID has left at its exit.
func (l *ledger) begin(pid int) {
	if h := l.current[pid]; h != nil {
		l.ended = append(l.ended, h)
		delete(l.current, pid)
	}
}

func (t *Tracker) allocate(event *capture.HeapEvent, sample profile.Sample, trace *stack.Trace) {
	sample.Allocated, sample.Value = sample.Value, 0
	a := allocation{sample, t.ledger.heapOf(event.PID)}
	if event.Change == capture.HeapAllocating {
		t.ledger.blocks[event.ID] = a
	} else if !isAllocatorsOwn(trace) {
		t.ledger.mapping[event.ID] = a
	}
	t.stacks.count(sample.Stack)
}

// isAllocatorsOwn reports a mapping that an allocator makes outside any call of malloc, as when it starts. Its
// blocks would count twice.
func isAllocatorsOwn(trace *stack.Trace) bool {
	if len(trace.Locations) < 2 || trace.Locations[1].Module == nil {
		return false
	}
	caller := path.Base(trace.Locations[1].Module.Path)
	return strings.HasPrefix(caller, "libjemalloc") || strings.HasPrefix(caller, "libtcmalloc")
}

// changeHeap takes an event that has no stack.
func (t *Tracker) changeHeap(event *capture.HeapEvent, length uint64) {
	l := &t.ledger
	switch event.Change {
	case capture.HeapFreed:
		if freed, ok := l.blocks[event.ID]; ok {
			t.stacks.builder.Add(freed.sample)
		}
		delete(l.blocks, event.ID)
	case capture.HeapFailed:
		delete(l.blocks, event.ID)
	case capture.HeapUnmapped:
		l.heapOf(event.PID).cut(event.Address, length)
	case capture.HeapRemapping:
		l.moving[event.ID] = l.heapOf(event.PID).cut(event.Address, length)
	case capture.HeapMapped:
		t.mapped(event, length)
	}
}

func (t *Tracker) mapped(event *capture.HeapEvent, length uint64) {
	l, h := &t.ledger, t.ledger.heapOf(event.PID)
	call, isSampled := l.mapping[event.ID]
	old, isMoved := l.moving[event.ID]
	delete(l.mapping, event.ID)
	delete(l.moving, event.ID)
	if event.Address == 0 {
		for _, r := range old {
			h.insert(r)
		}
		return
	}
	h.cut(event.Address, length)
	if isSampled && (!isMoved || len(old) > 0) { // what was not counted before it moved may be a file
		t.stacks.builder.Add(call.sample)
		h.insert(region{event.Address, event.Address + length, call.sample})
	}
}

func (h *heap) firstEndingAfter(addr uint64) int {
	return sort.Search(len(h.regions), func(i int) bool { return h.regions[i].end > addr })
}

func (h *heap) insert(r region) { h.regions = slices.Insert(h.regions, h.firstEndingAfter(r.start), r) }

// cut takes whole pages out of the regions, and returns what it has taken.
func (h *heap) cut(start, length uint64) (taken []region) {
	page := uint64(os.Getpagesize())
	end := start + (length+page-1)&^(page-1)
	if end <= start { // the kernel refuses that
		return nil
	}
	first := h.firstEndingAfter(start)
	var kept []region
	for _, r := range h.regions[first:] {
		if r.start >= end {
			break
		}
		if r.start < start {
			kept = append(kept, region{r.start, start, r.sample})
		}
		if r.end > end {
			kept = append(kept, region{end, r.end, r.sample})
		}
		taken = append(taken, region{max(r.start, start), min(r.end, end), r.sample})
	}
	h.regions = slices.Replace(h.regions, first, first+len(taken), kept...)
	return taken
}

// EndHeap adds what is left to the profile. Of the blocks, only those that the source lists are live.
func (t *Tracker) EndHeap(listLive func(visit func(id uint64)) error) error {
	l := &t.ledger
	err := listLive(func(id uint64) {
		if block, ok := l.blocks[id]; ok && !block.in.isReplaced {
			block.sample.Value = block.sample.Allocated
			l.blocks[id] = block
		}
	})
	for _, id := range slices.SortedFunc(maps.Keys(l.blocks), cmp.Compare) {
		t.stacks.builder.Add(l.blocks[id].sample)
	}
	for _, h := range slices.AppendSeq(l.ended, maps.Values(l.current)) {
		for _, r := range h.regions {
			t.stacks.builder.Add(profile.Sample{Thread: r.sample.Thread, Stack: r.sample.Stack, Labels: r.sample.Labels, Value: int64(r.end - r.start)})
		}
	}
	t.ledger = newLedger()
	return err
}
