//go:build linux && amd64

package stepper

import "github.com/truestack-dev/truestack/internal/unwind"

// AddRuntime implements verify.RuntimeReader: a Go thread's callers may be on its other stack.
func (p *Process) AddRuntime(snapshot *unwind.Snapshot) {
	const (
		gStackHigh, gM, gSavedSP, gSize = 8, 48, 56, 72
		mSize, maxStack                 = 256, 64 << 10
	)
	if p.space.Go == nil {
		return
	}
	if p.gOffset == 0 {
		p.gOffset, _ = p.space.Go.GOffset(p, p.space.GoBias)
	}
	m := p.word(p.word(p.threadPointer+uint64(p.gOffset)) + gM)
	if p.gOffset == 0 || m == 0 {
		return
	}
	add := func(start, end uint64) {
		data := make([]byte, min(end-start, maxStack))
		n, _ := p.ReadAt(data, int64(start))
		snapshot.Regions = append(snapshot.Regions, unwind.Region{Addr: start, Data: data[:n]})
	}
	snapshot.RuntimeThread = m
	add(m, m+mSize)
	// The first word is g0, and curg has moved between releases.
	for _, field := range []uint64{0, 184, 192} {
		if g := p.word(m + field); p.word(g+gM) == m {
			add(g, g+gSize)
			low, high := p.word(g), p.word(g+gStackHigh)
			if high-low > maxStack {
				low = p.word(g + gSavedSP)
			}
			add(low, high)
		}
	}
}
