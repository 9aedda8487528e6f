package summary

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/wait"
	"github.com/truestack-dev/truestack/stack"
)

// running stands in the ranking as if it were a cause.
const running wait.Cause = "running"

const (
	placesShown = 3
	// A pool's loop is among the first functions of its threads. Deeper down, a thread waits in the course of a job.
	deepestPoolLoop = 3
)

// A place is where threads have waited for one cause: the innermost function of their own.
type place struct {
	cause    wait.Cause
	function string
	rest     restKind
}

// restKind says whether a wait is that of a thread with nothing to do.
type restKind uint8

const (
	atWork     restKind = iota
	idle                // no code of the program's own is waiting
	idleInPool          // if several threads wait there
)

type waited struct {
	place
	weight  int64
	threads map[int32]bool
	wakers  map[string]int64
}

// isIdle takes how long the recording was. Goroutines share one thread's name, and only their time tells that they are several.
func (w *waited) isIdle(duration time.Duration) bool {
	isSeveral := len(w.threads) > 1 || duration > 0 && w.weight > int64(duration*3/2)
	return w.rest == idle || w.rest == idleInPool && isSeveral
}

// A waitRanking is the time of a profile by cause and place, the longest first.
type waitRanking struct {
	busy, idle           []*waited
	busyTotal, idleTotal int64
}

// rankWaits returns nil for a profile without causes.
func rankWaits(p *profile.Profile, filter stack.Filter) *waitRanking {
	hasCause := func(s profile.Sample) bool { _, ok := wait.CauseOf(&s); return ok }
	if !p.CountsWaits() || !slices.ContainsFunc(p.Samples, hasCause) {
		return nil
	}
	filter.MaxDepth = 0
	stacks := newRoleStacks(p, filter)
	places := map[place]*waited{}
	for i := range p.Samples {
		sample := &p.Samples[i]
		roles, end := stacks.of(sample.Stack)
		waiter, waker := roles, []role(nil)
		if mark := slices.IndexFunc(roles, func(r role) bool { return r.isMark }); mark >= 0 {
			waiter, waker = roles[:mark], roles[mark+1:]
		}
		at := placeOf(sample, waiter, end)
		if places[at] == nil {
			places[at] = &waited{place: at, threads: map[int32]bool{}, wakers: map[string]int64{}}
		}
		w := places[at]
		w.weight += sample.Value
		w.threads[sample.Thread] = true
		if len(waker) > 0 {
			w.wakers[blamed(waker)] += sample.Value
		}
	}
	return newWaitRanking(places, p.Duration)
}

func newWaitRanking(places map[place]*waited, duration time.Duration) *waitRanking {
	r := &waitRanking{}
	idle, busy := map[place]*waited{}, map[place]*waited{}
	for _, w := range places {
		if w.isIdle(duration) {
			addPlace(idle, w)
			r.idleTotal += w.weight
		} else {
			addPlace(busy, w)
			r.busyTotal += w.weight
		}
	}
	r.idle = slices.Collect(maps.Values(idle))
	r.busy = slices.Collect(maps.Values(busy))
	for _, list := range [][]*waited{r.busy, r.idle} {
		slices.SortFunc(list, func(a, b *waited) int {
			return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.cause, b.cause), cmp.Compare(a.function, b.function))
		})
	}
	return r
}

// addPlace joins a lone thread that has asked for work to the other waits of its function.
func addPlace(joined map[place]*waited, w *waited) {
	key := place{cause: w.cause, function: w.function}
	sum := joined[key]
	if sum == nil {
		joined[key] = w
		return
	}
	sum.weight += w.weight
	maps.Copy(sum.threads, w.threads)
	for waker, weight := range w.wakers {
		sum.wakers[waker] += weight
	}
}

func placeOf(sample *profile.Sample, roles []role, end stack.End) place {
	cause, isWait := wait.CauseOf(sample)
	if !isWait {
		cause = running
	}
	at := place{cause: cause, function: blamed(roles)}
	mayRest := slices.Contains([]wait.Cause{wait.Lock, wait.Sleep, wait.Poll, wait.Network, wait.Child, wait.Other}, cause)
	if !mayRest || end != stack.EndComplete || slices.ContainsFunc(roles, func(r role) bool { return r.takesLock }) {
		return at
	}
	ownDepth := 0
	for _, r := range roles {
		if r.isOwn {
			ownDepth++
		}
	}
	switch callee := innermost(roles, isOwn) + 1; {
	case ownDepth == 0 && cause != wait.Network:
		at.rest = idle
	case ownDepth <= deepestPoolLoop && callee < len(roles) && roles[callee].asksForWork:
		at.rest = idleInPool
	}
	return at
}

// lead returns the wait to look at first, or nil. A sleep or a join is the program's own choice, and
// often mirrors the wait that it causes, so it gives way to any other of some weight.
func (r *waitRanking) lead() *waited {
	var chosen *waited
	for _, w := range r.busy {
		isChosen := w.cause == wait.Sleep || w.cause == wait.Child
		switch {
		case w.cause == running:
		case !isChosen && (chosen == nil || w.weight >= chosen.weight/4):
			return w
		case isChosen && (chosen == nil || chosen.cause == wait.Child && w.cause == wait.Sleep && w.weight >= chosen.weight/4):
			chosen = w
		}
	}
	return chosen
}

var causePhrases = map[wait.Cause]string{
	wait.Lock: "waits for a lock", wait.Sleep: "sleeps", wait.Disk: "waits for the disk", wait.Network: "waits for the network",
	wait.Pipe: "waits for a pipe", wait.Child: "waits for a child", wait.CPU: "waits for a CPU", wait.Poll: "waits in poll",
}

func (out printer) leadingWait(r *waitRanking) {
	if w := r.lead(); w != nil {
		out.linef("%s %s: %s%s", out.Paint(terminal.Bold, terminal.Text(w.function)), cmp.Or(causePhrases[w.cause], "waits"), roughly(w.weight), w.wakerNote())
	}
}

func (w *waited) wakerNote() string {
	if len(w.wakers) == 0 {
		return ""
	}
	waker := heaviestFirst(w.wakers)[0]
	if waker == marks.KernelWaker { // as nearly every sleep and every wait for the disk is
		return ""
	}
	return fmt.Sprintf(", woken by %s (%s)", terminal.Text(waker), terminal.Percent(w.wakers[waker], w.weight))
}

func roughly(nanoseconds int64) string {
	d := time.Duration(nanoseconds)
	unit := time.Microsecond
	for d >= 1000*unit && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit).String()
}

func (out printer) waits(r *waitRanking) {
	byCause := map[wait.Cause][]*waited{}
	weights := map[wait.Cause]int64{}
	for _, w := range r.busy {
		byCause[w.cause] = append(byCause[w.cause], w)
		weights[w.cause] += w.weight
	}
	causes := heaviestFirst(weights)
	out.linef("%s", out.Paint(terminal.Faint, "  share      time  cause    function"))
	for _, cause := range causes {
		places := byCause[cause]
		rest := weights[cause]
		for i, w := range places {
			if i == placesShown || i > 0 && w.weight < r.busyTotal/100 {
				out.waitRow(rest, r.busyTotal, cause, out.Paint(terminal.Faint, "and "+terminal.Count(int64(len(places)-i), "other")))
				break
			}
			out.waitRow(w.weight, r.busyTotal, cause, terminal.Text(w.function)+out.Paint(terminal.Faint, w.wakerNote()))
			rest -= w.weight
		}
	}
	if r.idleTotal <= r.busyTotal/100 {
		return
	}
	var places []string
	for _, w := range r.idle {
		name := terminal.Text(w.function)
		if w.rest == idle {
			name = "libraries and runtimes"
		}
		if len(places) < placesShown && w.weight >= r.idle[0].weight/100 && !slices.Contains(places, name) {
			places = append(places, name)
		}
	}
	out.linef("%7s %9s  idle     set apart: threads that wait for work, in %s", "", roughly(r.idleTotal), strings.Join(places, ", "))
}

func (out printer) waitRow(weight, total int64, cause wait.Cause, where string) {
	out.linef("%7s %9s  %-7s  %s", terminal.Percent(weight, total), roughly(weight), terminal.Text(string(cause)), where)
}
