package logical

// A Load is the weight of the stacks that end somewhere, and of those that pass through there.
type Load struct {
	Self, Total int64
	lastStack   int
}

// Add takes one frame of a stack, and stacks are numbered from 1. It reports false for a recursion, which counts once in the total.
func (l *Load) Add(stack int, weight int64, isLeaf bool) (isNew bool) {
	if isLeaf {
		l.Self += weight
	}
	if l.lastStack == stack {
		return false
	}
	l.lastStack = stack
	l.Total += weight
	return true
}
