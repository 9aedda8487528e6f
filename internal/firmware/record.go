package firmware

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/truestack-dev/truestack/internal/capture/gdbremote"
	"github.com/truestack-dev/truestack/internal/process/tailcall"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// RecordOptions say how to sample a remote target.
type RecordOptions struct {
	Hz       int // samples for each second that the target runs
	Timing   profile.Timing
	Progress func(elapsed time.Duration, samples, complete, lost uint64)
}

// Record halts the target, copies its stacks and resumes it, until the context is done. If the stub
// fails, it returns the samples so far as well as the error.
func (r *Remote) Record(ctx context.Context, options RecordOptions) (*profile.Profile, error) {
	period := time.Second / time.Duration(options.Hz)
	p := &profile.Profile{Title: r.file.Path, Event: "cpu", Unit: "nanoseconds", Period: int64(period), Start: time.Now()}
	if r.Stub.IsProcess() { // its threads are sampled whether they run or not
		p.Event = "wall"
	}
	builder := profile.NewBuilder(p)
	builder.Timing = options.Timing
	var samples, complete uint64
	var err error
	for err == nil && ctx.Err() == nil {
		// An even interval could keep step with the firmware's own timers.
		err = r.runFor(ctx, period/2+rand.N(period))
		if err != nil {
			break
		}
		at := uint64(time.Since(p.Start))
		err = r.eachThread(func(thread gdbremote.Thread, trace *stack.Trace) {
			builder.AddAt(at, profile.Sample{
				Thread: builder.Thread(profile.Thread{TID: thread.Number(), Name: thread.Name}), Stack: builder.Intern(trace), Count: 1, Value: p.Period,
			})
			samples++
			if trace.End == stack.EndComplete {
				complete++
			}
		})
		options.Progress(time.Since(p.Start), samples, complete, 0)
	}
	p.Duration = time.Since(p.Start)
	if err == nil {
		err = r.Stub.Resume() // naming takes a while
	} else if errors.Is(err, gdbremote.ErrExited) {
		err = nil
	}
	p.RecoverTailCalls(tailcall.NewFinder().Between)
	p.Symbolize(nil)
	return p, err
}

func (r *Remote) runFor(ctx context.Context, interval time.Duration) error {
	if err := r.Stub.Resume(); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-time.After(interval):
	}
	return r.Stub.Halt()
}

// eachThread calls visit with each thread's walk. Of firmware it takes only what is running.
func (r *Remote) eachThread(visit func(gdbremote.Thread, *stack.Trace)) error {
	threads := []gdbremote.Thread{{ID: r.Stub.LastStop().Thread}}
	if r.Stub.IsProcess() {
		threads, _ = r.Stub.Threads()
	}
	var trace stack.Trace
	for _, thread := range threads {
		regs, err := r.Stub.Registers(thread.ID, true)
		if err != nil {
			continue
		}
		snapshot := unwind.Snapshot{Regs: regs}
		r.copyStack(r.Stub, &snapshot, &trace, span{})
		if trace.End != stack.EndComplete && r.Stub.IsProcess() {
			r.LoadLibraries()
			r.copyStack(r.Stub, &snapshot, &trace, span{})
		}
		if r.Stub.Err() == nil {
			visit(cmp.Or(thread, gdbremote.Thread{ID: "1"}), &trace)
		}
	}
	return r.Stub.Err()
}
