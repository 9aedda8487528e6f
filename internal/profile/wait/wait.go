// Package wait says why a thread was waiting, and where in its program.
package wait

import (
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Label is the key of the label that holds a wait's cause. A sample of a running thread has none.
const Label = "wait"

// A Cause is what a thread waits for. Saved profiles hold these words.
type Cause string

// The causes.
const (
	Lock    Cause = "lock" // or a condition, semaphore or channel
	Sleep   Cause = "sleep"
	Disk    Cause = "disk"
	Network Cause = "network"
	Pipe    Cause = "pipe"
	Child   Cause = "child" // the end of a process or a thread
	CPU     Cause = "cpu"
	Poll    Cause = "poll" // any of several descriptors, of kinds that are not known
	Other   Cause = "other"
)

// CauseOf reports false for a sample that is no wait.
func CauseOf(sample *profile.Sample) (Cause, bool) {
	value, ok := sample.Labels.Get(Label)
	return Cause(value), ok
}

// Is reports whether a sample is known to stand for time off the CPUs. An older file gives no causes.
func Is(p *profile.Profile, sample *profile.Sample) bool {
	_, hasCause := CauseOf(sample)
	return p.CountsWaits() && (hasCause || p.Event == "offcpu")
}

// A sign is the starts of some functions' names, and the cause that they show.
type sign struct {
	cause    Cause
	prefixes []string
}

func causeBy(signs []sign, function string) (Cause, bool) {
	for _, s := range signs {
		if startsWithAny(function, s.prefixes) {
			return s.cause, true
		}
	}
	return Other, false
}

func startsWithAny(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// kernelSigns have no leading underscores. What a kernel inlines varies, so each cause has several on one path.
var kernelSigns = []sign{
	{Lock, strings.Fields(`futex_ do_futex mutex_lock rt_mutex_ rwsem_down percpu_rwsem_wait down_read down_write
		locks_lock_ flock_lock_ fcntl_setlk do_lock_file_wait do_semtimedop`)},
	{Sleep, strings.Fields(`do_nanosleep hrtimer_nanosleep common_nsleep do_cpu_nanosleep alarm_timer_nsleep timerfd_read
		sigsuspend do_sigtimedwait do_sys_pause x64_sys_pause ia32_sys_pause`)},
	{Disk, strings.Fields(`io_schedule bit_wait_io wait_for_completion_io folio_wait_ wait_on_page_ wait_on_buffer filemap_ blk_ blkdev_
		submit_bio balance_dirty_pages wb_wait_for_completion vfs_fsync do_fsync ksys_sync iomap_ jbd2_ ext4_ xfs_ xlog_ btrfs_ f2fs_
		swap_read do_swap_page read_events nfs_ fuse_`)},
	{Pipe, strings.Fields(`pipe_ anon_pipe_ fifo_ wait_for_partner`)},
	{Network, strings.Fields(`sk_wait_ sk_stream_wait_ skb_wait_ lock_sock sock_ inet_ inet6_ tcp_ udp_ udpv6_ unix_ netlink_
		sys_accept sys_connect sys_recv sys_send`)},
	{Child, strings.Fields(`do_wait kernel_wait wait_for_vfork_done kernel_clone`)},
	{Poll, strings.Fields(`do_poll do_sys_poll do_select core_sys_select ep_poll do_epoll_ io_cqring_wait`)},
}

// InKernel returns the cause that a function of the kernel shows, if it shows one. The innermost that does decides.
func InKernel(function string) (Cause, bool) {
	return causeBy(kernelSigns, strings.TrimLeft(function, "_"))
}

// librarySigns are the functions that use a lock, or a runtime's like of one, to wait for something else.
var librarySigns = []sign{
	{Sleep, strings.Fields(`time.Sleep java.lang.Thread.sleep JVM_Sleep rb_f_sleep Kernel#sleep`)},
	{Child, strings.Fields(`pthread_join __pthread_join ___pthread_join __pthread_clockjoin __pthread_timedjoin pthread_timedjoin thrd_join
		std::thread::join java.lang.Thread.join java.lang.ProcessImpl.waitFor Thread.join Thread#join Thread#value sync.(*WaitGroup).Wait`)},
}

// pollerSigns are the callers of Go's poller. They may also call the kernel, which then tells more.
var pollerSigns = []sign{{Network, []string{"net.(*netFD)."}}, {Pipe, []string{"os.(*File)."}}}

// Explain settles the cause of each wait in a profile whose frames have names. Until then a wait has the
// cause that its source could tell, or [Other]. It reports whether the kernel hid names that it needed.
func Explain(p *profile.Profile, kernelNames stack.SymbolSource) (hidden bool) {
	e := explainer{Profile: p, kernelNames: kernelNames, signs: make([]shown, len(p.Locations))}
	for i := range p.Samples {
		sample := &p.Samples[i]
		if first, isWait := CauseOf(sample); isWait {
			sample.Labels = sample.Labels.With(labels.Pair{Key: Label, Value: string(e.settle(first, p.Waiter(sample.Stack.Leaf)))})
		}
	}
	return e.sawKernel && !e.namedKernel
}

type explainer struct {
	*profile.Profile
	kernelNames            stack.SymbolSource
	signs                  []shown // by location
	sawKernel, namedKernel bool
}

type shown struct {
	cause                      Cause
	isKnown, isCause, isPoller bool
}

func (e *explainer) settle(cause Cause, leaf profile.NodeID) Cause {
	for node := leaf; node != profile.NoNode && (cause == Other || cause == Lock); node = e.Nodes[node].Caller {
		location := e.Nodes[node].Location
		isKernel := e.Locations[location].Kind == stack.KindKernel
		if isKernel != (cause == Other) {
			continue
		}
		if s := e.signAt(location); s.isCause && (!s.isPoller || e.Locations[e.Nodes[leaf].Location].Kind != stack.KindKernel) {
			cause = s.cause
		}
	}
	return cause
}

func (e *explainer) signAt(location int32) shown {
	s, l := &e.signs[location], &e.Locations[location]
	if s.isKnown {
		return *s
	}
	s.isKnown = true
	if l.Kind != stack.KindKernel {
		for i := 0; i < len(l.Symbols) && !s.isCause; i++ {
			s.cause, s.isCause = causeBy(librarySigns, l.Symbols[i].Function)
			if !s.isCause {
				s.cause, s.isCause = causeBy(pollerSigns, l.Symbols[i].Function)
				s.isPoller = s.isCause
			}
		}
		return *s
	}
	symbols := l.Symbols
	if len(symbols) == 0 { // the user may have asked for no names
		symbols = e.kernelNames.Symbols(l.ModulePC().Lookup(), l.Token)
	}
	e.sawKernel = true
	if len(symbols) > 0 {
		e.namedKernel = true
		s.cause, s.isCause = InKernel(symbols[0].Function)
	}
	return *s
}
