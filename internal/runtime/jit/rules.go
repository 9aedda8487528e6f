package jit

import (
	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const (
	maxAnalyzed  = 1 << 20 // bytes of one function
	maxAnalyzers = 64
	// Unannounced code has no bounds, so this much is read on each side of the pc.
	lookAround = 2 * pageSize
)

// Rule implements unwind.RuleSource.
func (s *sighting) Rule(pc stack.PC) *unwind.Rule {
	kept := &s.rules[0]
	if pc.IsReturn() {
		kept = &s.rules[1]
	}
	if *kept == nil {
		guess := s.reader.target.CPU.ChainGuess()
		rule := *guess
		if found := s.describe(pc); found != nil {
			rule = *found
			// The instructions that were read may not be those that ran, unless a file has their times.
			if isTimed := s.known.function != nil && s.known.timeline.timed; (s.inFlux || s.late) && !isTimed {
				rule.Via = stack.ViaGuess
			}
			rule.Fallback = func(stack.PC) *unwind.Rule { return guess }
		}
		rule.Kind, rule.Identify = stack.KindJIT, s.identify
		*kept = &rule
	}
	return *kept
}

func (s *sighting) identify(_ *unwind.Cursor, location *stack.Location) { location.Token = s.token }

// describe returns nil if there is nothing better than a guess.
func (s *sighting) describe(pc stack.PC) *unwind.Rule {
	r, f, offset := s.reader, s.known, s.addr-s.known.start
	seen := arch.Bytes{Data: s.around.bytes[s.around.from:s.around.to], Start: s.addr - reach + uint64(s.around.from)}
	var code []byte
	if f.function != nil {
		// The file may not have caught up with the process.
		code = f.instructions()
		if !s.around.resembles(code, offset) {
			f = placed{}
		} else if !s.around.readable() {
			seen = arch.Bytes{Data: code, Start: f.start}
		}
	}
	// Runtimes make up return addresses, so such a frame stands, but nothing is known of its shape.
	if pc.IsReturn() && !r.target.CPU.FollowsCall(seen, pc.Addr()) {
		return nil
	}
	if f.function == nil {
		start := s.addr &^ (pageSize - 1)
		for s.addr-start < lookAround && r.memory.page(start-pageSize) != nil {
			start -= pageSize
		}
		return flow.Unaligned(r.target.CPU, arch.Bytes{Data: r.memory.appendAt(nil, start, s.addr-start+lookAround), Start: start}).ToReturn(pc)
	}
	if fde, start, ok := f.frames(); ok && fde.Start <= start+offset && start+offset < fde.End && !fde.IsEmpty() {
		if rule := fde.Rule(start + offset); rule != nil {
			return rule
		}
	}
	analyzer := r.analyzers[f.function]
	if analyzer == nil {
		if code == nil {
			code = r.memory.appendAt(nil, f.start, min(f.size, maxAnalyzed))
		}
		if len(r.analyzers) == maxAnalyzers {
			clear(r.analyzers)
		}
		analyzer = flow.Unaligned(r.target.CPU, arch.Bytes{Data: code, Start: f.addr})
		r.analyzers[f.function] = analyzer
	}
	pc = pc.Shifted(f.addr - f.start)
	if rule := analyzer.InFunction(f.addr, f.addr+f.size, pc); rule != nil {
		return rule
	}
	return analyzer.ToReturn(pc)
}
