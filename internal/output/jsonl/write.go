// Package jsonl writes one JSON object for each sample.
package jsonl

import (
	"io"

	"github.com/truestack-dev/truestack/internal/output/threads"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Write writes the samples in order of time. A profile without times gives a line for each sum.
// Readers take every line for a sample, so what is true of the whole profile stands in the first.
func Write(w io.Writer, p *profile.Profile, filter stack.Filter) error {
	out, line := threads.NewSampleWriter(w), threads.Sample{Event: p.Event, Unit: p.Unit, Count: 1}
	line.Unchecked, line.Lost, line.Warnings = p.Unchecked, p.Lost, p.Warnings
	if !p.Start.IsZero() {
		line.Start = p.Start.UnixNano()
		line.StartTime = p.StartTime
	}
	line.Every = p.Every
	line.Selected = p.Selected
	write := func(sample *profile.Sample) {
		thread := &p.Threads[sample.Thread]
		line.PID, line.Process, line.ID, line.Name = thread.PID, thread.Process, thread.TID, thread.Name
		line.Parent, line.Command = thread.Parent, thread.Command
		line.Labels = sample.Labels
		out.Write(&line)
		line.Start, line.Every, line.Lost, line.Warnings = 0, 0, 0, nil
		line.Selected = false
	}
	for _, tick := range p.Ticks() {
		line.Timed, line.Time, line.Value, line.Stack = true, tick.Time, tick.Value, p.StackAt(tick, filter, line.Stack.Frames)
		line.Count = int64(tick.Count)
		write(&p.Samples[tick.Sample])
	}
	for i := 0; i < len(p.Samples) && len(p.Timeline) == 0; i++ {
		sample := &p.Samples[i]
		line.Count, line.Value, line.Stack = sample.Count, sample.Value, p.Stack(sample.Stack, filter, line.Stack.Frames)
		write(sample)
	}
	return out.Flush()
}
