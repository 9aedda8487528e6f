package python

import (
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A walk is what its calls of the loop share.
type walk struct {
	hasPlan       bool
	threadPointer uint64 // 0 if the capture did not know it
	chains        []chain
	hasGreenlets  bool
	// delegatorsJoinCallers says that a group which may only delegate has no call of its own.
	delegatorsJoinCallers bool
}

func (i *interpreter) startWalk(copied *unwind.Cursor) (w walk) {
	i.forgetIfLarge()
	w.threadPointer, w.hasPlan = copied.Anchor(threadAnchor)
	i.noteFiles()
	w.hasGreenlets = i.loadedGreenlet
	w.chains = i.chains[:0]
	for _, anchor := range copied.Anchors() {
		if anchor.Key == stateAnchor && len(w.chains) < mostStates {
			w.chains = w.chains[:len(w.chains)+1]
			reader := chainReader{interpreter: i, copied: copied}
			reader.read(&w.chains[len(w.chains)-1], anchor.Value)
			i.learnShortcut(w.threadPointer, anchor.Value)
		}
	}
	return w
}

// AppendFrames implements unwind.Host for the loop.
func (i *interpreter) AppendFrames(frames []stack.Location, native *unwind.Cursor, site *unwind.Site) ([]stack.Location, stack.End) {
	w := i.walk.In(native)
	if site.Inner == 0 {
		*w = i.startWalk(native)
	}
	switch {
	case !w.hasPlan:
		return append(frames, i.names.Locate(vm.UnknownFunction, 0, stack.KindInterpreted)), 0
	case w.threadPointer == 0:
		return frames, stack.EndMemoryMissing
	}
	var end stack.End
	if i.minor < 11 {
		frames, end = w.placeByCount(frames, site, native.PC())
	} else {
		frames, end = w.placeByTie(frames, site, native.PC())
	}
	site.IsReplaced = true
	if site.Caller.Kind == stack.KindJIT { // under -X perf, a stub that would give the function's name a second time
		site.Caller.Kind = stack.KindTrampoline
	}
	isLast := site.Outer == 0 && site.ReachesRoot
	switch {
	case end != 0:
	case isLast && w.hasMore(): // they are run by a loop that we do not know, or on another stack
		end = stack.EndNoRule
	case !isLast && !w.hasMore() && w.hasGreenlets: // what lies above a greenlet's start has been overwritten
		end = stack.EndNoRule
	}
	return frames, end
}

func (w *walk) hasMore() bool {
	for i := range w.chains {
		if c := &w.chains[i]; c.nextFrame < len(c.frames) || c.cut != 0 {
			return true
		}
	}
	return false
}

func (c *chain) hasGroup() bool { return c.nextGroup < len(c.groups) }

func (c *chain) takeGroup(frames []stack.Location) []stack.Location {
	end := c.groups[c.nextGroup].end
	frames = append(frames, c.frames[c.nextFrame:end]...)
	c.nextFrame = end
	c.nextGroup++
	return frames
}

// takeRest gives the frames of a group that was cut short.
func (c *chain) takeRest(frames []stack.Location) ([]stack.Location, stack.End) {
	return append(frames, c.frames[c.nextFrame:]...), c.cut
}

// Only the innermost call of the loop can be without frames, as it starts or returns, and it then
// calls nothing for long. Any other has lost them to a library that switches stacks, such as greenlet.
func withoutFrames(site *unwind.Site, pc stack.PC) stack.End {
	if site.Inner == 0 && (!pc.IsReturn() || site.Outer > 0) {
		return 0
	}
	return stack.EndNoRule
}

func (w *walk) placeByTie(frames []stack.Location, site *unwind.Site, pc stack.PC) ([]stack.Location, stack.End) {
	for i := range w.chains {
		if c := &w.chains[i]; c.hasGroup() && site.SP <= c.groups[c.nextGroup].tie && c.groups[c.nextGroup].tie < site.CallerSP {
			return c.takeGroup(frames), 0
		}
	}
	for i := range w.chains {
		switch c := &w.chains[i]; {
		case c.hasGroup() && c.groups[c.nextGroup].tie < site.SP:
			return frames, stack.EndNoRule
		case !c.hasGroup() && c.cut != 0:
			return c.takeRest(frames)
		}
	}
	return frames, withoutFrames(site, pc)
}

func (w *walk) placeByCount(frames []stack.Location, site *unwind.Site, pc stack.PC) ([]stack.Location, stack.End) {
	switch {
	case len(w.chains) == 0:
		return frames, withoutFrames(site, pc)
	case len(w.chains) > 1: // nothing says which interpreter has called the other
		return frames, stack.EndNoRule
	}
	c := &w.chains[0]
	if site.Inner == 0 {
		tally := w.count(c, site, pc)
		w.delegatorsJoinCallers = tally.delegatorsJoinCallers
		if !tally.isSure && len(c.frames) > 0 {
			c.frames[0].Via = stack.ViaGuess
		}
		if tally.innermostHasNone {
			return frames, 0
		}
	}
	for w.delegatorsJoinCallers && c.hasGroup() && c.groups[c.nextGroup].mayOnlyDelegate {
		frames = c.takeGroup(frames)
	}
	switch {
	case c.hasGroup():
		return c.takeGroup(frames), 0
	case c.cut != 0:
		return c.takeRest(frames)
	}
	return frames, stack.EndNoRule
}

// A tally explains the difference between the number of calls of the loop and that of frames.
type tally struct{ innermostHasNone, delegatorsJoinCallers, isSure bool }

func (w *walk) count(c *chain, site *unwind.Site, pc stack.PC) tally {
	delegators := 0
	for _, g := range c.groups {
		if g.mayOnlyDelegate {
			delegators++
		}
	}
	// A loop that is in a call has its frame.
	uncounted := tally{delegatorsJoinCallers: true, isSure: pc.IsReturn() && delegators == 0}
	switch surplus := site.Outer + 1 - len(c.groups); {
	case !site.ReachesRoot || c.cut != 0:
		return uncounted
	case surplus == -delegators:
		return tally{delegatorsJoinCallers: true, isSure: true}
	case surplus == 1 && !w.hasGreenlets:
		return tally{innermostHasNone: true, isSure: !pc.IsReturn()}
	case surplus == 0: // they are being entered or traced
		return tally{isSure: pc.IsReturn() || delegators == 1 && c.groups[0].mayOnlyDelegate}
	case surplus == 1-delegators && delegators > 0:
		return tally{innermostHasNone: true, delegatorsJoinCallers: true}
	}
	return uncounted
}
