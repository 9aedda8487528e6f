package verify

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/stack"
)

// TailCalls counts the frames that were recovered, once for each instruction whose stack had them.
type TailCalls struct {
	Recovered int64 `json:"recovered"`
	// Wrong ones are of a jump that the call in question had not taken. Their stacks count as wrong.
	Wrong int64 `json:"wrong"`
}

// noteJump remembers each jump that a call has taken with nothing of its own on the stack. Those are
// its tail calls, and the loops of functions that have no frame.
func (s *shadow) noteJump(m move) {
	end := m.from.pc + uint64(m.inst.Len)
	entrySP := s.top.sp
	if s.convention.CallPushes {
		entrySP -= uint64(s.layout.WordSize)
	}
	isJump := m.inst.Flow.IsJump()
	if isJump && (m.to.pc != end || m.inst.Flow == arch.Jump) && m.to.sp == entrySP && !slices.Contains(s.top.jumps, end) {
		s.top.jumps = append(s.top.jumps, end)
	}
}

// judgeTailCalls takes a walk that is right up to a location. It returns the first whose call has not
// taken a jump that was recovered, or 0.
func (c *checker) judgeTailCalls(locations []stack.Location, top *call) (wrongAt int) {
	for at := 1; at < len(locations) && top.caller != nil; at, top = at+1, top.caller {
		frames, _ := c.tailCalls.Between(&locations[at-1], &locations[at])
		for i := range frames {
			c.report.TailCalls.Recovered++
			if !slices.Contains(top.jumps, frames[i].PC.Addr()) {
				c.report.TailCalls.Wrong++
				return at
			}
		}
	}
	return 0
}
