package verify

import "github.com/truestack-dev/truestack/stack"

// A verdict is what one walk turned out to be.
type verdict uint8

const (
	exact      verdict = iota
	consistent         // right as far as calls were seen, and beyond that the same as other walks
	flagged            // right as far as it claims to be
	unjudged           // it differs where the program itself has left no one truth
	wrong
)

// A comparison is a trace held against a shadow stack.
type comparison struct {
	verdict verdict
	// at is the index of the first location that was not found right, or the trace's length.
	at int
	// call is what that location should have been, or the bottom of the stack.
	call *call
	// away says that the program has switched stacks on the way there.
	away bool
}

// compare leaves what lies beyond a bottom with unseen callers to the caller, as consistent.
func compare(trace *stack.Trace, top *call, away bool) comparison {
	locations := trace.Locations
	c := comparison{at: 1, call: top, away: away}
	differ := func() comparison {
		c.verdict = wrong
		if c.away {
			c.verdict = unjudged
		}
		return c
	}
	for ; c.at < len(locations); c.at, c.call = c.at+1, c.call.caller {
		switch location := &locations[c.at]; {
		case location.Via == stack.ViaGuess:
			c.verdict = flagged
			return c
		case c.call.older != nil:
			c.verdict = consistent
			return c
		case c.call.caller == nil || location.PC.Addr() != c.call.ret:
			return differ()
		}
		c.call.walked, c.away = true, c.away || c.call.callerHome.excuses()
	}
	switch {
	case trace.End != stack.EndComplete:
		c.verdict = flagged
	case c.call.caller != nil || c.call.older != nil && c.away:
		return differ()
	case c.call.older != nil:
		c.verdict = consistent
	}
	return c
}

// returnAddresses lists a shadow stack, innermost first.
func returnAddresses(top *call) []stack.PC {
	var pcs []stack.PC
	for c := top; c.caller != nil; c = c.caller {
		if c.interrupted {
			pcs = append(pcs, stack.ExactPC(c.ret))
		} else {
			pcs = append(pcs, stack.ReturnAddress(c.ret))
		}
	}
	return pcs
}
