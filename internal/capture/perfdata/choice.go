package perfdata

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Choice is the events to show: one, or the same one on each kind of core of a hybrid CPU.
type Choice struct {
	Name   string
	Events []*Event
}

// onCores matches the name of an event that counts on one kind of core, as "cpu_atom/cycles/P" does.
var onCores = regexp.MustCompile(`^(cpu_[a-z]+|armv\d_\w+|apple_\w+_pmu|pmu-\d+)/([^/]+)/`)

// split returns the kind of core that an event counts on, or "" for all, and what it counts there.
func (e *Event) split() (cores, counted string) {
	if parts := onCores.FindStringSubmatch(e.Name); parts != nil {
		return parts[1], parts[2]
	}
	counted, _, _ = strings.Cut(e.Name, ":")
	if e.pmu() != 0 {
		cores = fmt.Sprint("pmu-", e.pmu())
	}
	return cores, counted
}

// Choose returns the event with that name, with or without its modifiers, or the first if name is
// empty. Unless the name says which cores, those of every kind count.
func (rec *Recording) Choose(name string) (Choice, error) {
	var names []string
	for _, e := range rec.Events {
		if e.kind == typeSoftware && e.config == dummy { // it only carries mappings
			continue
		}
		isNamed := e.Name == name || strings.HasPrefix(e.Name, name+":") || strings.HasPrefix(e.Name, name+"/")
		switch _, counted := e.split(); {
		case name == "" || name == counted || isNamed && !strings.Contains(e.Name, "/"):
			return rec.onAllCores(e), nil
		case isNamed || name == "cpu" && e.IsClock():
			return Choice{e.Name, []*Event{e}}, nil
		}
		names = append(names, e.Name)
	}
	if len(names) == 0 {
		return Choice{}, errors.New("it has no event that is sampled")
	}
	return Choice{}, fmt.Errorf("it has no event %q; choose one of %s", name, strings.Join(names, ", "))
}

func (rec *Recording) onAllCores(first *Event) Choice {
	own, wanted := first.split()
	c, covered := Choice{first.Name, []*Event{first}}, []string{own}
	for _, e := range rec.Events {
		cores, counted := e.split()
		if own != "" && cores != "" && counted == wanted && (e.flags^first.flags)&flagsExclude == 0 && !slices.Contains(covered, cores) {
			c.Name, c.Events, covered = wanted, append(c.Events, e), append(covered, cores)
		}
	}
	return c
}

// Has reports whether an event is among the chosen.
func (c Choice) Has(e *Event) bool { return slices.Contains(c.Events, e) }

// All reports whether something holds for each of the events.
func (c Choice) All(holds func(*Event) bool) bool {
	return !slices.ContainsFunc(c.Events, func(e *Event) bool { return !holds(e) })
}

// Period returns the usual value of a sample, or 0 if that varies.
func (c Choice) Period() int64 {
	period := c.Events[0].Period()
	if !c.All(func(e *Event) bool { return e.Period() == period }) {
		return 0
	}
	return period
}

// Samples returns how many Replay has met.
func (c Choice) Samples() (samples uint64) {
	for _, e := range c.Events {
		samples += e.Samples
	}
	return samples
}
