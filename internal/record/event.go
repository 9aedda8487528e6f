//go:build linux

package record

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/probe"
	"github.com/truestack-dev/truestack/internal/profile"
)

// An Event is what makes a sample, and what the sample weighs.
type Event struct {
	name, unit string
	period     int64 // what a sample weighs, or 0 if that varies
	every      uint64
	timer      time.Duration // the period of the counter that samples CPU time, or 0 if none does
	// floods marks an event that comes as often as the target likes, and not at a rate that we set.
	floods           bool
	waits, wakers    bool
	heap             bool
	countsPreemption bool

	counters []perfevent.Counter
	// If the event is a probe, find looks for the request.
	find    func(probe.Request) (*bpf.Probe, error)
	request probe.Request
}

var hardwareCounters = map[string]uint64{
	"cycles":           unix.PERF_COUNT_HW_CPU_CYCLES,
	"instructions":     unix.PERF_COUNT_HW_INSTRUCTIONS,
	"cache-references": unix.PERF_COUNT_HW_CACHE_REFERENCES,
	"cache-misses":     unix.PERF_COUNT_HW_CACHE_MISSES,
	"branches":         unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
	"branch-misses":    unix.PERF_COUNT_HW_BRANCH_MISSES,
}

// EventNames lists the events for a person.
func EventNames() string {
	return "cpu, offcpu, wall, heap, page-faults, " + strings.Join(slices.Sorted(maps.Keys(hardwareCounters)), ", ") +
		", uprobe:[FILE:]SYMBOL, usdt:[FILE:]PROVIDER:NAME, tracepoint:GROUP:NAME or kprobe:SYMBOL"
}

// CPUTime is the event that samples each running thread hz times a second.
func CPUTime(hz int) Event {
	timer := perfevent.Timer(hz)
	return Event{name: "cpu", unit: "nanoseconds", period: int64(timer.Period), timer: time.Duration(timer.Period), counters: []perfevent.Counter{timer}}
}

// offBeat lowers a timer's round rate by one, or by 1% if that is less. On a whole CPU it follows the
// clock, and would meet a program that wakes by the clock at the same point every time, or never.
func (e *Event) offBeat() {
	if e.timer == 0 {
		return
	}
	hz := int64(time.Second / e.timer)
	if hz%10 != 0 && 1000%hz != 0 {
		return
	}
	e.timer = time.Duration(float64(time.Second) / max(float64(hz-1), 0.99*float64(hz)))
	e.counters = slices.Clone(e.counters)
	e.counters[0].Period = uint64(e.timer)
	if e.period != 0 {
		e.period = int64(e.timer)
	}
}

// ParseEvent reads an event's name. Every is 0, or how many events make one sample. Weight is
// empty, or the argument of a probe to sum.
func ParseEvent(name string, hz int, every uint64, weight string) (e Event, err error) {
	kind, place, _ := strings.Cut(name, ":")
	kind = strings.ToLower(kind)
	e = Event{name: kind, unit: "count", every: max(every, 1), floods: true}
	config, isHardware := hardwareCounters[kind]
	switch {
	case place != "" || strings.HasSuffix(kind, "probe") || kind == "usdt" || kind == "tracepoint":
		e.name, e.request.Weight = kind+":"+place, weight
		if weight == "" {
			e.period = int64(e.every)
		} else {
			e.unit = strings.ToLower(weight)
		}
		return e, e.parseProbe(kind, place)
	case weight != "":
		return e, errors.New("--weight needs an event with arguments: a uprobe, usdt, tracepoint or kprobe")
	case every != 0 && (kind == "cpu" || kind == "wall"):
		return e, fmt.Errorf("%s is sampled by a timer, so it is thinned with -F and not with --every", kind)
	case kind == "cpu":
		return CPUTime(hz), nil
	case kind == "offcpu":
		e.unit, e.waits, e.counters = "nanoseconds", true, []perfevent.Counter{perfevent.Switches(e.every)}
	case kind == "wall":
		e.unit, e.waits, e.countsPreemption = "nanoseconds", true, true
		e.counters = []perfevent.Counter{perfevent.Timer(hz), perfevent.Switches(1)}
		e.timer = CPUTime(hz).timer
	case kind == profile.Heap:
		e.unit, e.heap, e.every = "bytes", true, cmp.Or(every, defaultHeapInterval)
		e.period = int64(e.every)
	case kind == "page-faults":
		e.period = int64(e.every)
		e.counters = []perfevent.Counter{{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_PAGE_FAULTS, Period: e.every}}
	case isHardware:
		counter := perfevent.Counter{Type: unix.PERF_TYPE_HARDWARE, Config: config, Period: every}
		if every == 0 {
			counter.Hz, e.floods = uint64(hz), false
			e.every = 0 // the kernel varies it
		}
		e.period, e.counters = int64(every), []perfevent.Counter{counter}
	default:
		return e, unknownEvent(name)
	}
	return e, nil
}

// AddWakers makes each wait show who has ended it.
func (e *Event) AddWakers() error {
	if !e.waits {
		return errors.New("--wakers needs an event with waits: -e offcpu or -e wall")
	}
	e.wakers = true
	return nil
}

// softwareEvery returns how many events of a software counter make one sample, or how many bytes of a heap, or else 0.
func (e *Event) softwareEvery() uint64 {
	if e.heap || len(e.counters) == 1 && e.counters[0].Type == unix.PERF_TYPE_SOFTWARE {
		return e.every
	}
	return 0
}

// longPlan is half of the time between two samples, for an event that comes by the clock.
func (e *Event) longPlan() time.Duration {
	switch {
	case e.timer > 0:
		return e.timer / 2
	case len(e.counters) > 0 && e.counters[0].Hz > 0:
		return time.Second / time.Duration(e.counters[0].Hz) / 2
	}
	return 0
}

func unknownEvent(name string) error {
	return fmt.Errorf("unknown event %q: use %s", name, EventNames())
}

func (e *Event) parseProbe(kind, place string) error {
	r := &e.request
	parts := strings.Split(place, ":")
	last := len(parts) - 1
	switch {
	case kind == "uprobe":
		e.find, r.Name = probe.Function, place
		// A C++ name has colons too, but only in pairs.
		if file, name, found := strings.Cut(place, ":"); found && !strings.HasPrefix(name, ":") {
			r.File, r.Name = file, name
		}
	case kind == "usdt" && last >= 1:
		e.find, r.File, r.Group, r.Name = probe.USDT, strings.Join(parts[:last-1], ":"), parts[last-1], parts[last]
	case kind == "tracepoint" && last == 1:
		e.find, r.Group, r.Name = probe.Tracepoint, parts[0], parts[1]
	case kind == "kprobe":
		e.find, r.Name = probe.KernelFunction, place
	}
	if r.Name == "" {
		return unknownEvent(e.name)
	}
	return nil
}
