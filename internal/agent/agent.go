//go:build linux

// Package agent records without end, and hands each interval's profile to a store or a folder.
package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/agent/otlphttp"
	"github.com/truestack-dev/truestack/internal/output/otlp"
	"github.com/truestack-dev/truestack/internal/output/pprof"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/record"
	"github.com/truestack-dev/truestack/internal/symbols/cache"
	"github.com/truestack-dev/truestack/internal/version"
	"github.com/truestack-dev/truestack/stack"
)

// Options says what to sample and where to put it.
type Options struct {
	Record   record.Options
	Interval time.Duration
	// Store is nil if pprof files are to be written to Dir. Otherwise Dir is the spool, or empty for one
	// in the cache.
	Store   *otlphttp.Client
	Dir     string
	MaxDisk int64
	Tenant  string       // stands for the store's credentials in saying whose the spooled profiles are, if it is not empty
	Adopt   []string     // other owners, whose spooled profiles are to be ours
	Counts  bool         // the store gets numbers of samples, and not nanoseconds
	Filter  stack.Filter // for the store; pprof files are unfiltered
	Service string       // for every process, if it is not empty
	Host    string
	Labels  map[string]string
	Listen  string // where to serve metrics, or empty
	Log     *slog.Logger
}

type agent struct {
	Options
	folder   folder
	pusher   *pusher // nil without a store
	counts   counts
	warnings warningLog
}

// Run works until the context is done or the target process has ended, and then flushes.
func Run(ctx context.Context, options Options) error {
	// Our memory holds other users' stacks, which must not reach the disk.
	if err := unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25) // most of the heap is debug data without pointers, which is cheap to mark
	}
	a := &agent{Options: options, warnings: warningLog{log: options.Log}}
	a.Record.Origins, a.Record.Modules.Symbols.Confined, a.Record.Modules.Symbols.Quiet = true, true, true
	a.Record.Modules.Indexes = false       // building one would break the memory budget, and delay the end
	a.Record.ReportEvery = a.Interval / 10 // an interval ends at the first report after its time
	a.Record.Modules.Warn = func(err error) { a.Log.Warn(err.Error()) }
	if a.Store == nil {
		a.Record.Timing = profile.BoundedTimes
	}
	if err := a.prepare(); err != nil {
		return err
	}
	if a.Store != nil {
		running, err := a.folder.owner.runIn(a.folder.path)
		if err != nil {
			return err
		}
		defer running.Close()
	}
	recorder, err := record.New(a.Record)
	if err != nil {
		return err
	}
	defer recorder.Close()
	ctx, _, err = recorder.Start(ctx)
	if err != nil {
		return err
	}
	a.noteProgress(record.Progress{})
	started := []any{"version", version.String(), "interval", a.Interval.String(), "folder", a.folder.path}
	if a.Listen != "" {
		listener, err := listen(a.Listen)
		if err != nil {
			return err
		}
		server := a.server()
		defer server.Close()
		go func() { _ = server.Serve(listener) }() // it ends with Close
		started = append(started, "listen", listener.Addr().String())
	}
	var pushing sync.WaitGroup
	ending := make(chan struct{})
	if a.pusher != nil {
		a.adopt()
		pushing.Go(func() { a.pusher.run(ending) })
		started = append(started, "store", a.Store.String(), "owner", a.folder.owner)
	}
	a.Log.Info("sampling", started...)

	recorder.Run(ctx, func(progress record.Progress) {
		a.noteProgress(progress)
		if progress.Elapsed >= a.Interval {
			a.deliver(recorder.Rotate())
		}
	})
	a.deliver(recorder.Profile())
	close(ending)
	pushing.Wait()
	a.Log.Info("stopped", "intervals", a.counts.intervals.Load(), "delivered", a.counts.delivered.Load())
	return nil
}

func (a *agent) prepare() error {
	a.folder = folder{path: a.Dir, suffix: ".pb.gz", limit: a.MaxDisk, owner: unmarked}
	hostKey := "host"
	if a.Store != nil {
		a.folder.suffix = ".otlp.gz"
		hostKey = "host.name"
		if a.Dir == "" {
			a.folder.path = cache.Folder{Name: "spool"}.Path(fmt.Sprintf("%.8x", sha256.Sum256([]byte(a.Store.String()))))
		}
		if a.folder.path == "" {
			return errors.New("there is no cache folder for the spool; give --spool DIR")
		}
		// What was meant for one store or tenant must not go to another.
		digest, err := a.Store.Owner(a.Tenant)
		if err != nil {
			return err
		}
		a.folder.owner = ownerOf(digest)
		a.pusher = &pusher{
			client: a.Store, spool: &a.folder, log: a.Log, counts: &a.counts, queue: queue{troubles: map[string]trouble{}},
			spooled: make(chan struct{}, 1), unspooled: make(chan *interval, 1),
		}
	}
	labels := map[string]string{hostKey: a.Host}
	maps.Copy(labels, a.Labels)
	a.Labels = labels
	return a.folder.create()
}

// adopt also takes the files that name no owner, if there is no sign that tenants are told apart.
func (a *agent) adopt() {
	isOthers := func(f file) bool { return f.owner != unmarked && f.owner != a.folder.owner }
	owners := a.Adopt
	if !a.Store.HasCredentials() && !slices.ContainsFunc(a.folder.all(), isOthers) {
		owners = append(owners, string(unmarked))
	}
	a.folder.adopt(owners, a.Log)
}

func (a *agent) noteProgress(progress record.Progress) {
	a.counts.progress.Store(&progress)
	a.counts.progressAt.Store(time.Now().Unix())
}

func (a *agent) deliver(p *profile.Profile) {
	a.warnings.add(p.Start, p.Warnings)
	if len(p.Samples) == 0 { // stores refuse an empty profile
		return
	}
	p.Labels = a.Labels
	for i := range p.Threads {
		thread := &p.Threads[i]
		thread.Service = cmp.Or(a.Service, thread.Service, thread.Process)
	}
	for _, sample := range p.Samples {
		a.counts.ends[sample.Stack.End].Add(uint64(sample.Count))
	}
	data, err := a.encode(p)
	if err == nil {
		err = a.keep(p.Start, data)
	}
	if err != nil {
		a.counts.drop(a.Log.With("error", err), droppedUnwritten, p.Start)
	}
	a.counts.intervals.Add(1)
	a.Log.Debug("interval finished", "start", p.Start, "stacks", len(p.Samples), "lost", p.Lost, "bytes", len(data))
}

func (a *agent) encode(p *profile.Profile) ([]byte, error) {
	if a.Store == nil {
		var file bytes.Buffer
		err := pprof.Write(&file, p)
		return file.Bytes(), err
	}
	requests, err := otlp.Encode(p, otlp.Options{Filter: a.Filter, Version: version.String(), Counts: a.Counts})
	return joinParts(requests), err
}

func (a *agent) keep(start time.Time, data []byte) error {
	deleted, err := a.folder.add(start, data)
	if a.pusher == nil {
		if err == nil {
			a.counts.delivered.Add(1)
		}
		return err
	}
	for _, file := range deleted {
		a.counts.drop(a.Log.With("owner", file.owner), droppedForRoom, file.start)
	}
	if err != nil {
		parts, _ := splitParts(data) // they have just been joined
		if offer(a.pusher.unspooled, &interval{start: start, parts: parts}) {
			a.Log.Warn("cannot spool a profile, so it waits in memory", "error", err)
			err = nil
		}
	}
	offer(a.pusher.spooled, struct{}{})
	return err
}

func offer[T any](to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	default:
		return false
	}
}
