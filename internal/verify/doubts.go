package verify

import "slices"

type doubt struct {
	observation
	outcome
	step int64
	// top is the frame whose jump would settle the doubt.
	top *call
	// crossed says that the walk differs only beyond an older switch of stacks, or a rewritten return address.
	crossed bool
}

// The C++ runtime starts to overwrite its frame a few thousand instructions before it jumps.
const maxDoubtSteps = 4096

func (c *checker) doubt(t *thread, result comparison) {
	o := &c.now
	d := outcome{verdict: result.verdict, at: result.at, blameFirst: result.call.walked, truth: returnAddresses(t.top)}
	crossed := compare(&o.trace, t.top, false).away
	if result.call.slot != 0 && result.at < len(o.trace.Locations) {
		// The program has changed where the frame will return to, and the walk has gone there.
		if now, ok := c.readWord(result.call.slot); ok && now == o.trace.Locations[result.at].PC.Addr() {
			d.verdict, crossed = unjudged, true
		}
	}
	t.doubts = append(t.doubts, doubt{o.clone(), d, t.steps, t.top, crossed})
}

// mayYetSettle reports whether a doubt is still open, unless other threads have taken far too many of the
// further steps. No jump makes a system call on its way, and one might never return.
func (c *checker) mayYetSettle(further int64) bool {
	for _, t := range c.threads {
		if len(t.doubts) > 0 && !t.mayBlock {
			return further < 16*maxDoubtSteps
		}
	}
	return false
}

// expire gives up on the doubts from before a step.
func (c *checker) expire(t *thread, step int64) {
	for len(t.doubts) > 0 && t.doubts[0].step < step {
		c.report.add(&t.doubts[0].observation, t.doubts[0].outcome, 1)
		t.doubts = t.doubts[1:]
	}
}

// resolveDoubts follows a jump out of the frame left. A walk that named the place where the jump
// has landed, and then the callers that it has there, was right.
func (c *checker) resolveDoubts(t *thread, left *call) {
	landing := &call{caller: t.top, ret: t.at.pc, callerHome: t.home}
	t.doubts = slices.DeleteFunc(t.doubts, func(d doubt) bool {
		// The walk may be from a function that the one which jumped had called.
		ahead := d.trace
		for top, depth := d.top, 1; top != left; top, depth = top.caller, depth+1 {
			if top.caller == nil || depth >= d.at {
				return false
			}
			ahead.Locations = ahead.Locations[1:]
		}
		result := compare(&ahead, landing, false)
		landed := result.at > 1
		result.at += len(d.trace.Locations) - len(ahead.Locations)
		switch {
		case result.verdict == consistent:
			c.claimOlder(&d.observation, result)
			return true
		case result.verdict == exact || result.verdict == flagged && landed:
			d.verdict, d.at = result.verdict, result.at
		case t.top.older != nil || d.crossed:
			d.verdict = unjudged
		default:
			d.verdict = wrong
		}
		c.report.add(&d.observation, d.outcome, 1)
		return true
	})
}

// judgeRestoring follows the instruction that puts back a call that threw. It had the return
// address in hand, so a walk from it that named that call was right.
func (c *checker) judgeRestoring(t *thread) {
	last := len(t.doubts) - 1
	if last < 0 || t.doubts[last].step != t.steps {
		return
	}
	d := &t.doubts[last]
	switch result := compare(&d.trace, t.top, false); result.verdict {
	case exact:
		c.report.add(&d.observation, outcome{verdict: exact, at: result.at}, 1)
	case consistent:
		c.claimOlder(&d.observation, result)
	default:
		return
	}
	t.doubts = t.doubts[:last]
}
