//go:build linux

package bpf

import (
	"cmp"
	"fmt"

	"github.com/cilium/ebpf"

	"github.com/truestack-dev/truestack/internal/capture"
)

// maxDeparted is how many threads of a cgroup have their wakers recorded at once.
const maxDeparted = 1 << 16

// configureWakers returns the program that records wakes.
func configureWakers(spec *ebpf.CollectionSpec, options Options, variant string) (program string) {
	if options.Cgroup != nil {
		spec.Maps["departed"].MaxEntries = cmp.Or(options.maxDeparted, maxDeparted)
		setCgroup(spec, options.Cgroup)
	}
	return "waking" + variant
}

func (s *Sampler) attachWakers(program string) error {
	if err := s.attachRaw(program, "sched_waking"); err != nil {
		return fmt.Errorf("cannot watch wakes: %w", err)
	}
	return nil
}

func awaitedIn(subject *programSubject) capture.Awaited {
	return capture.Awaited{Kind: capture.AwaitedKind(subject.Kind), Futex: subject.Address, SharedValue: subject.Tid}
}

func wakeIn(subject *programSubject) capture.Wake {
	return capture.Wake{Woken: capture.Thread{PID: int(subject.Pid), TID: int(subject.Tid)}, By: capture.Waker(subject.Kind)}
}
