package tracker

import (
	"slices"
	"sync"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/stack"
)

// A crew walks the samples of runtimes on several cores, once they are too many for one.
//
// A process's samples are queued, and all of them go to one lane, so its readers need no locks. Lanes run side
// by side only within [Tracker.Flush], while no mapping or thread changes. They share the files' rules, and the profile.
type crew struct {
	lanes       []*lane // the first also walks all that is not queued
	mostHelpers int
	demand      demand
	backlog     backlog
	queued      uint64     // samples, ever
	waiting     []*target  // that have had samples queued
	adding      sync.Mutex // guards the profile and the tracker while lanes run
}

// A lane is one goroutine's share.
type lane struct {
	walkers
	processes []*target
	samples   int // that they have queued

	walked    []walkedSample
	locations []stack.Location // of those
}

type walkedSample struct {
	first, last int // in the lane's locations
	end         stack.End
	doing       doing
	took        time.Duration
}

// own returns the walkers of the goroutine that calls the tracker.
func (c *crew) own() *walkers { return &c.lanes[0].walkers }

// AllowHelpers lets so many more cores walk samples. The source must then treat the tracker as a capture.Keeper.
func (t *Tracker) AllowHelpers(most int) { t.crew.mostHelpers = most }

// Shared returns how many samples have come while several cores were walking.
func (t *Tracker) Shared() uint64 { return t.crew.queued }

func (t *Tracker) laneCount() int { return 1 + min(t.crew.demand.helpers, t.crew.mostHelpers) }

// mayWait reports whether nothing that follows depends on a sample's walk. Native code never needs a second core.
func (t *Tracker) mayWait(p *target, sample *capture.Sample) bool {
	return sample.User == capture.UserCaptured && !sample.Last && sample.Heap == nil && !t.options.Waits && p.space.ReadsLate()
}

// enqueue walks a sample at once if there is no helper.
func (t *Tracker) enqueue(p *target, sample *capture.Sample) {
	c := &t.crew
	c.demand.advance(sample.Snapshot.Time)
	if t.laneCount() == 1 {
		p.queue = append(p.queue, sample)
		t.walkQueue(p, c.lanes[0])
		return
	}
	if len(p.queue) == 0 && !slices.Contains(c.waiting, p) {
		c.waiting = append(c.waiting, p)
	}
	p.queue = append(p.queue, c.backlog.keep(sample))
	c.queued++
}

// IsKeeping implements capture.Keeper.
func (t *Tracker) IsKeeping() bool { return len(t.crew.waiting) > 0 }

// Flush implements capture.Keeper. It walks the samples that are queued.
func (t *Tracker) Flush() {
	c := &t.crew
	for len(c.lanes) < t.laneCount() {
		c.lanes = append(c.lanes, &lane{walkers: newWalkers(t.options.CPU)})
	}
	lanes := c.lanes[:t.laneCount()]
	deal(c.waiting, lanes)
	var helpers sync.WaitGroup
	for _, l := range lanes[1:] {
		if len(l.processes) > 0 {
			helpers.Go(func() { t.runLane(l) })
		}
	}
	t.runLane(lanes[0])
	helpers.Wait()
	c.waiting = slices.Delete(c.waiting, 0, len(c.waiting))
	c.backlog.empty()
}

// deal leaves a process in its lane, which has its rules cached, unless that would hold up the others.
func deal(processes []*target, lanes []*lane) {
	total := 0
	for _, p := range processes {
		total += len(p.queue)
	}
	fair := total / len(lanes)
	slices.SortFunc(processes, func(a, b *target) int { return len(b.queue) - len(a.queue) })
	for _, p := range processes {
		if p.lane >= len(lanes) || lanes[p.lane].samples+len(p.queue)/2 > fair {
			lightest := slices.MinFunc(lanes, func(a, b *lane) int { return a.samples - b.samples })
			p.lane = slices.Index(lanes, lightest)
		}
		l := lanes[p.lane]
		l.processes = append(l.processes, p)
		l.samples += len(p.queue)
	}
}

func (t *Tracker) runLane(l *lane) {
	for _, p := range l.processes {
		t.walkQueue(p, l)
	}
	l.processes = slices.Delete(l.processes, 0, len(l.processes))
	l.samples = 0
}

// finishQueue comes before any change to a process, since its queued samples came first.
func (t *Tracker) finishQueue(p *target) {
	if len(p.queue) > 0 {
		t.walkQueue(p, t.crew.lanes[p.lane])
	}
}

// walkQueue adds the stacks in a row: the lock is taken once, and each mostly shares its callers with the last.
func (t *Tracker) walkQueue(p *target, l *lane) {
	l.walked = l.walked[:0]
	l.locations = l.locations[:0]
	for _, sample := range p.queue {
		began := time.Now()
		trace, doing := p.walk(&l.walkers, sample)
		first := len(l.locations)
		l.locations = append(l.locations, trace.Locations...)
		l.walked = append(l.walked, walkedSample{first, len(l.locations), trace.End, doing, time.Since(began)})
	}
	t.crew.adding.Lock()
	defer t.crew.adding.Unlock()
	for i, sample := range p.queue {
		walked := &l.walked[i]
		l.trace.Locations = append(l.trace.Locations[:0], l.locations[walked.first:walked.last]...)
		l.trace.End = walked.end
		t.addWalked(p, sample, &l.trace, walked.doing)
		t.crew.demand.count(&p.share, walked.took)
	}
	p.queue = slices.Delete(p.queue, 0, len(p.queue))
}
