//go:build linux && amd64

package stepper

import (
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// InHand implements verify.TaskTarget.
func (p *Process) InHand() (vm.Tasks, vm.Held) {
	for _, scheduler := range p.mappings().Tasks() {
		if task, ok := scheduler.InHand(&p.stop.Regs, p.threadPointer); ok {
			return scheduler, task
		}
	}
	return nil, vm.Held{}
}

// AddRuntime implements verify.RuntimeReader: a thread's callers may be on another of its stacks.
func (p *Process) AddRuntime(snapshot *unwind.Snapshot) {
	const maxCopy = 64 << 10
	found := p.mappings().Plan().Steps.Run(&snapshot.Regs, p.threadPointer, p)
	for _, s := range found.Stacks {
		// In the middle of a switch, the place where a stack was left is not yet noted.
		start, size := s.Low, s.High-s.Low
		if size == 0 || size > maxCopy {
			start, size = s.LeftAt, min(s.High-s.LeftAt, maxCopy)
		}
		data := make([]byte, size)
		n, _ := p.ReadAt(data, int64(start))
		snapshot.Regions = append(snapshot.Regions, unwind.Region{Addr: start, Data: data[:n]})
	}
	found.AddTo(snapshot)
}
