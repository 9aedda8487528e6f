//go:build linux

package agent

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/record"
	"github.com/truestack-dev/truestack/stack"
)

// A dropReason says why an interval's profile will never arrive.
type dropReason int

const (
	droppedForRoom dropReason = iota
	droppedRefused
	droppedUnwritten
	droppedDamaged
)

var dropReasons = [...]string{droppedForRoom: "spool-full", droppedRefused: "refused", droppedUnwritten: "write-failed", droppedDamaged: "damaged"}

// counts are what the agent has done since it started.
type counts struct {
	progress   atomic.Pointer[record.Progress]
	progressAt atomic.Int64 // Unix time
	ends       [stack.EndUnknown + 1]atomic.Uint64
	dropped    [len(dropReasons)]atomic.Uint64

	intervals, delivered, pushFailures, rejected atomic.Uint64
}

// drop accounts for an interval of which some or all will never arrive.
func (c *counts) drop(log *slog.Logger, reason dropReason, start time.Time) {
	c.dropped[reason].Add(1)
	age := time.Since(start)
	log = log.With("count", 1, "reason", dropReasons[reason], "start", start, "age", age.Round(time.Second).String())
	if reason == droppedRefused && age > time.Hour {
		log = log.With("hint", "Pyroscope refuses what is over an hour old, unless -validation.reject-older-than is raised")
	}
	log.Error("profiles were dropped")
}

// stalledAfter is longer than naming the frames of an interval should ever take.
const stalledAfter = 2 * time.Minute

// listen binds to loopback unless the address names a host.
func listen(address string) (net.Listener, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics: %w; choose another --listen", err)
	}
	return listener, nil
}

func (a *agent) server() *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		a.writeMetrics(w)
	})
	// A store that is down is no reason to restart the agent, so only the sampling counts.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if time.Since(time.Unix(a.counts.progressAt.Load(), 0)) > stalledAfter {
			http.Error(w, "samples are not being read", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	const patience = 10 * time.Second
	return &http.Server{Handler: mux, ReadTimeout: patience, WriteTimeout: patience, ErrorLog: slog.NewLogLogger(a.Log.Handler(), slog.LevelWarn)}
}

func (a *agent) writeMetrics(w io.Writer) {
	describe := func(name, help string) {
		kind := "gauge"
		if strings.HasSuffix(name, "_total") {
			kind = "counter"
		}
		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	metric := func(name, help string, value any) {
		describe(name, help)
		fmt.Fprintln(w, name, value)
	}
	c, progress := &a.counts, a.counts.progress.Load()
	metric("truestack_samples_total", "Samples that were walked.", progress.Samples)
	metric("truestack_samples_lost_total", "Samples that found no room in the ring, or were left out to let a program run.", progress.Lost)
	metric("truestack_samples_shared_total", "Samples that came while several cores were walking.", progress.Shared)
	metric("truestack_idle_seconds_total", "Time spent waiting for samples. If it stops rising, they come faster than they are read.", progress.Waited.Seconds())
	describe("truestack_stacks_total", "Samples of finished intervals, by why their walk ended.")
	for end := stack.EndComplete; int(end) < len(c.ends); end++ {
		fmt.Fprintf(w, "truestack_stacks_total{end=%q} %d\n", end, c.ends[end].Load())
	}
	metric("truestack_intervals_total", "Finished intervals that had samples.", c.intervals.Load())
	metric("truestack_intervals_delivered_total", "Intervals that the store accepted, or that were written to --dir.", c.delivered.Load())
	describe("truestack_intervals_dropped_total", "Intervals that will never arrive.")
	for i, reason := range dropReasons {
		fmt.Fprintf(w, "truestack_intervals_dropped_total{reason=%q} %d\n", reason, c.dropped[i].Load())
	}
	metric("truestack_push_failures_total", "Requests that failed, retried or not.", c.pushFailures.Load())
	metric("truestack_rejected_profiles_total", "Profiles that the store rejected in a partial success.", c.rejected.Load())
	files, size := a.folder.charged()
	metric("truestack_disk_files", "Intervals in the spool or in --dir.", len(files))
	metric("truestack_disk_bytes", "Their size.", size)
	metric("truestack_processes", "Processes being followed.", progress.Processes)
	metric("truestack_modules", "Programs and libraries that are open.", progress.Modules)

	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // it fails only for a bad argument
	metric("process_cpu_seconds_total", "User and system CPU time of the agent.", time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds())
	var virtual, resident, shared int
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &virtual, &resident, &shared)
	metric("process_resident_memory_bytes", "Resident memory, with the mapped files that other processes share.", resident*os.Getpagesize())
	metric("truestack_anonymous_memory_bytes", "Resident memory of the agent's own, without its rings.", (resident-shared)*os.Getpagesize())
	descriptors, _ := os.ReadDir("/proc/self/fd")
	metric("process_open_fds", "Open file descriptors.", len(descriptors))
}
