//go:build linux

package record

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/clock"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/procfs"
)

func cannotAttach(id int, err error) error {
	if procfs.IsGone(err) {
		err = failure.New(failure.ErrNoProcess, "there is no such process; check its ID with ps")
	} else if failure.IsBareRefusal(err) {
		err = failure.New(failure.ErrPermission, "we may not read its mappings; run as root or with CAP_SYS_PTRACE")
	}
	return fmt.Errorf("cannot sample process %d: %w", id, err)
}

func (r *Recorder) startAttached(ctx context.Context, ids []int) (context.Context, error) {
	var roots []int
	for _, id := range ids {
		pid, err := procfs.ProcessOf(id)
		if err != nil {
			return nil, cannotAttach(id, err)
		}
		if !slices.Contains(roots, pid) {
			roots = append(roots, pid)
		}
	}
	if err := r.spareDescriptors(roots); err != nil {
		return nil, cannotSample(err)
	}
	accounts := r.meterFamily(nil)
	followed := map[int]uint64{} // since when
	follow := func(pid int) error {
		followed[pid] = clock.Now()
		err := r.follow(pid)
		r.audit.first.charged = r.audit.first.charged.Add(accounts.add(pid, slices.Contains(roots, pid)))
		return err
	}
	var titles []string
	for _, pid := range roots {
		if err := follow(pid); err != nil {
			return nil, cannotAttach(pid, err)
		}
		titles = append(titles, fmt.Sprintf("%s (process %d)", r.tracker.ProcessName(pid), pid))
	}
	r.profile.Title = strings.Join(titles, ", ")
	var missed []error
	// The second round finds those that were started by one that the first had not reached yet.
	for range 2 {
		descendants, err := procfs.Descendants(roots...)
		if err != nil {
			return nil, cannotSample(err)
		}
		for _, child := range descendants {
			if _, done := followed[child]; done {
				continue
			}
			if err := follow(child); err != nil && !procfs.IsGone(err) {
				missed = append(missed, fmt.Errorf("process %d: %w", child, err))
			}
		}
		if len(descendants) == 0 {
			break
		}
	}
	if len(missed) > 0 {
		r.caveat("%s of the target could not be sampled in full, such as %v", terminal.Count(int64(len(missed)), "descendant"), missed[0])
	}
	r.audit.latest = r.audit.first
	if r.sampler.onlyHalts() {
		r.sampler.halter.Start()
	}
	if r.options.Event.waits {
		r.sampleSleepers(followed)
	}
	return untilEnded(ctx, roots)
}

// follow reads the mappings once the events are in place, so that no change falls between the two.
func (r *Recorder) follow(pid int) error {
	if r.sampler.onlyHalts() {
		err := r.sampler.halter.FollowRunning(pid)
		r.source.Read(r.handler) // so that the first sample has its plan
		return err
	}
	if err := r.session.FollowProcess(pid); err != nil {
		return err
	}
	if err := r.tracker.Adopt(pid, 0); err != nil {
		return err
	}
	switch {
	case r.heap != nil:
		r.heap.prober.Look(pid)
	case r.sampler.probes != nil:
		return r.sampler.probes.Watch(pid)
	case r.sampler.hasFamily():
		return r.sampler.program.AddToFamily(pid)
	}
	return nil
}

// spareDescriptors watches whole CPUs if an event for each thread would be too many, and eBPF can tell
// the target's samples from others. Events for each thread are the first choice: with them the kernel
// tells us nothing of other processes, which would also cost time on a busy machine.
func (r *Recorder) spareDescriptors(roots []int) error {
	if r.sampler.program == nil {
		return nil
	}
	descendants, err := procfs.Descendants(roots...)
	if err != nil {
		return err
	}
	needed := 0
	for _, pid := range slices.Concat(roots, descendants) {
		tids, _ := procfs.Threads(pid) // it may have ended
		needed += len(tids) * r.session.DescriptorsPerThread()
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	const most = 4096 // opening more takes long enough to notice
	if uint64(needed) <= min(most, limit.Cur/4) {
		return nil
	}
	r.handler = familyOnly{r.handler, r.tracker}
	r.tracker.KeepIdle()
	if r.sampler.hasFamily() {
		if err := r.sampler.program.KeepPrivileged(); err != nil {
			return err
		}
	}
	return r.session.FollowMachine(nil)
}
