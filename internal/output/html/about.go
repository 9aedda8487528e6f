package html

import (
	"time"

	"github.com/truestack-dev/truestack/internal/output/compare"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile/saved"
)

// about is the small part of the data. page/profile.js describes all of it.
type about struct {
	Title    string `json:"title"`
	File     string `json:"file"`
	Event    string `json:"event"`
	Unit     string `json:"unit"`
	Period   int64  `json:"period"`
	Start    string `json:"start"`
	Duration int64  `json:"duration"`

	Stacks  int   `json:"stacks"`
	Nodes   int   `json:"nodes"`
	Samples int64 `json:"samples"`

	Lost          uint64   `json:"lost"`
	DroppedWeight int64    `json:"droppedWeight"`
	Unchecked     bool     `json:"unchecked"`
	Warnings      []string `json:"warnings"`
	Choices       []string `json:"choices"`

	Threads     []thread `json:"threads"`
	CountsWaits bool     `json:"countsWaits"`
	Causes      []string `json:"causes"`
	Clock       *clock   `json:"clock"`
	Scale       *scale   `json:"scale"`
}

type thread struct {
	PID     int    `json:"pid"`
	TID     int    `json:"tid"`
	Name    string `json:"name"`
	Process string `json:"process"`
	Parent  int    `json:"parent"`
	Command string `json:"command"`
}

type clock struct {
	Ticks   int     `json:"ticks"`
	Step    float64 `json:"step"`
	Skipped float64 `json:"skipped"`
	Grain   float64 `json:"grain"`
	Zero    int64   `json:"zero,omitempty"`
	Every   int64   `json:"every"`
}

type scale struct {
	Base       compare.Meter `json:"base"`
	New        compare.Meter `json:"now"`
	Unit       string        `json:"unit"`
	HasAmounts bool          `json:"hasAmounts"`
	Sigmas     float64       `json:"sigmas"`
}

func texts(all []string) []string {
	safe := []string{}
	for _, text := range all {
		safe = append(safe, terminal.Text(text))
	}
	return safe
}

func (e *encoder) about() about {
	p := e.profile
	a := about{
		Title: title(p), File: terminal.Text(p.File), Event: terminal.Text(p.Event), Unit: terminal.Text(p.Unit), Duration: int64(p.Duration),
		Stacks: len(p.Samples), Nodes: e.nodes, Lost: p.Lost, DroppedWeight: p.InexactValue, Unchecked: p.Unchecked,
		Warnings: texts(p.Warnings), Choices: texts(p.Choices), Threads: []thread{}, CountsWaits: p.CountsWaits(), Causes: texts(e.causes.Values),
	}
	if p.Selected && p.Lost > 0 { // nothing says what share of them these samples lack
		a.Warnings = append(a.Warnings, terminal.Count(int64(p.Lost), "sample")+" lost in the whole recording")
		a.Lost = 0
	}
	a.Samples, _ = p.Total()
	if p.CountsSamples() {
		a.Unit = "samples"
		a.DroppedWeight = p.Inexact
		if p.Unit == "nanoseconds" {
			a.Period = p.Period
		}
	}
	if !p.Start.IsZero() {
		a.Start = p.Start.UTC().Format(time.RFC3339)
	}
	for _, t := range e.threads.Values {
		a.Threads = append(a.Threads, thread{t.PID, t.TID, terminal.Text(t.Name), terminal.Text(t.Process), t.Parent, terminal.Text(t.Command)})
	}
	if e.hasTimes {
		a.Clock = &clock{Ticks: len(p.Timeline), Step: saved.TimeStep.Seconds(), Skipped: p.Skipped.Seconds(), Grain: p.Grain.Seconds(), Every: max(p.Every, 1)}
		if !p.Start.IsZero() {
			a.Clock.Zero = p.WallTime(p.Ticks()[0].Time).Add(-p.Skipped).UnixMilli()
		}
	}
	if p.Base != nil {
		s := compare.NewScale(p)
		a.Scale = &scale{s.Base, s.New, terminal.Text(s.Unit), s.HasAmounts, compare.Sigmas}
	}
	return a
}
