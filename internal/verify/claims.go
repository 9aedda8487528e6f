package verify

import (
	"slices"

	"github.com/truestack-dev/truestack/stack"
)

// claims are what walks have said of callers that were never seen to call. Those callers cannot
// change while the frame above them lives, so all walks must agree, and each return that follows
// shows one of them for certain.
type claims struct{ all []*claim }

// A claim is one list of callers, and the walks that gave it.
type claim struct {
	callers  []stack.PC
	complete bool
	proven   int // how many callers returns have shown, which are no longer in the list
	walks    map[site]*walks
}

// A site is an instruction, and how many frames lay between it and the unseen ones.
type site struct {
	pc    uint64
	depth int
	away  bool // a switch of stacks lay between, too
}

// walks are those from one site that made the same claim.
type walks struct {
	observation // the first of them
	count       int64
}

// name reports whether some walk has given pc as the first unseen caller.
func (cs *claims) name(pc uint64) bool {
	return slices.ContainsFunc(cs.all, func(c *claim) bool { return len(c.callers) > 0 && c.callers[0].Addr() == pc })
}

// find returns the claim for some locations, up to the first that is a guess.
func (cs *claims) find(locations []stack.Location, end stack.End) *claim {
	complete := end == stack.EndComplete
	if i := slices.IndexFunc(locations, func(l stack.Location) bool { return l.Via == stack.ViaGuess }); i >= 0 {
		locations, complete = locations[:i], false
	}
	for _, c := range cs.all {
		if c.complete == complete && slices.EqualFunc(c.callers, locations, func(pc stack.PC, l stack.Location) bool { return pc == l.PC }) {
			return c
		}
	}
	c := &claim{complete: complete, walks: map[site]*walks{}}
	for i := range locations {
		c.callers = append(c.callers, locations[i].PC)
	}
	cs.all = append(cs.all, c)
	return c
}

// weight is how far the claim is to be believed: a walk across a switch of stacks counts for less.
func (c *claim) weight() (n int64) {
	for key, w := range c.walks {
		n++
		if !key.away {
			n += w.count << 16
		}
	}
	return n
}

// claimOlder puts off the verdict on a walk that is right as far as calls were seen.
func (c *checker) claimOlder(o *observation, result comparison) {
	made := result.call.older.find(o.trace.Locations[result.at:], o.trace.End)
	key := site{o.trace.Locations[0].PC.Addr(), result.at - made.proven, result.away}
	w := made.walks[key]
	if w == nil {
		w = &walks{observation: o.clone()}
		made.walks[key] = w
	}
	w.count++
}

// returned checks claims against the caller that their frame has really returned to.
func (c *checker) returned(cs *claims, to uint64) {
	cs.all = slices.DeleteFunc(cs.all, func(made *claim) bool {
		switch {
		case len(made.callers) == 0 && !made.complete:
			c.settle(made, flagged, 0, nil)
		case len(made.callers) == 0 || made.callers[0].Addr() != to:
			c.settle(made, wrong, 0, []stack.PC{stack.ReturnAddress(to)})
		default:
			made.callers, made.proven = made.callers[1:], made.proven+1
			return false
		}
		return true
	})
}

// closeClaims judges what no return has shown by what most walks have said.
func (c *checker) closeClaims(cs *claims) {
	var usual *claim
	var most int64
	for _, made := range cs.all {
		if n := made.weight(); n > most {
			usual, most = made, n
		}
	}
	for _, made := range cs.all {
		same := 0
		for same < min(len(made.callers), len(usual.callers)) && made.callers[same].Addr() == usual.callers[same].Addr() {
			same++
		}
		mine, theirs := same < len(made.callers), same < len(usual.callers)
		switch {
		case (mine || made.complete) && (theirs || usual.complete) && (mine || theirs):
			c.settle(made, wrong, same, usual.callers[same:])
		case made.complete:
			c.settle(made, consistent, same, nil)
		default:
			c.settle(made, flagged, same, nil)
		}
	}
	cs.all = nil
}

// settle gives a claim's walks their verdict. The first same callers of the claim stand, and
// rest should have followed them.
func (c *checker) settle(made *claim, v verdict, same int, rest []stack.PC) {
	for key, w := range made.walks {
		at := key.depth + made.proven + same
		v := v
		if v == wrong && key.away {
			v = unjudged
		}
		var truth []stack.PC
		if v == wrong || v == unjudged {
			for _, l := range w.trace.Locations[1:at] {
				truth = append(truth, l.PC)
			}
		}
		c.report.add(&w.observation, outcome{verdict: v, at: at, truth: append(truth, rest...), blameFirst: true}, w.count)
	}
}
