//go:build linux && amd64

package stepper

import (
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/internal/verify"
)

// runsGo reports whether p.goRuntime is known. Its records may not be relocated until a thread has a g.
func (p *Process) runsGo() bool {
	if code := p.mappings().Go; code != nil && !p.soughtGo {
		if offset, ok := code.GOffset(p, p.space.GoBias); ok && p.word(p.threadPointer+uint64(offset)) != 0 {
			p.soughtGo = true
			p.goRuntime, _ = code.Runtime(p, p.space.GoBias) // without it, the stacks are marked as cut
		}
	}
	return p.goRuntime != nil
}

// Goroutine implements verify.GoTarget.
func (p *Process) Goroutine() (g verify.Goroutine, runsGo bool) {
	if !p.runsGo() {
		return g, false
	}
	addr, stack := p.goRuntime.Current(p.threadPointer)
	return verify.Goroutine{Addr: addr, Low: stack.Low, High: stack.High}, true
}

// AddRuntime implements verify.RuntimeReader: a Go thread's callers may be on its other stack.
func (p *Process) AddRuntime(snapshot *unwind.Snapshot) {
	if !p.runsGo() {
		return
	}
	thread := p.goRuntime.Thread(&snapshot.Regs, p.threadPointer)
	snapshot.RuntimeThread, snapshot.Regions = thread.M, append(snapshot.Regions, thread.Records...)
	for _, s := range thread.Stacks {
		const maxCopy = 64 << 10
		start, size := s.Low, s.High-s.Low
		if size == 0 || size > maxCopy {
			start, size = s.SP, min(s.High-s.SP, maxCopy)
		}
		data := make([]byte, size)
		n, _ := p.ReadAt(data, int64(start))
		snapshot.Regions = append(snapshot.Regions, unwind.Region{Addr: start, Data: data[:n]})
	}
}
