package tracker

// gaps are the times in which records of mappings may have been lost. Any process may then have run
// any program, so its frames get no names and no rules.
type gaps struct {
	open    int
	endedAt uint64 // the last one
	seen    bool
	samples uint64 // that were taken in one
}

func (g *gaps) hold(at uint64) bool { return g.open > 0 || at < g.endedAt }

// Gaps reports whether records of mappings were lost, and how many samples were left unnamed for it,
// since the last call.
func (t *Tracker) Gaps() (samples uint64, seen bool) {
	samples, seen = t.gaps.samples, t.gaps.seen || t.gaps.samples > 0
	t.gaps.samples, t.gaps.seen = 0, false
	return samples, seen
}

// GapStart implements capture.Handler.
func (t *Tracker) GapStart(at uint64) {
	t.gaps.open++
	t.gaps.seen = true
	for pid, p := range t.processes {
		t.forgetCode(pid, at)
		p.name, p.known, p.inExec = "", false, false
		p.launch = launch{}
		for _, th := range p.threads {
			th.name, th.index = "", unlisted
		}
	}
}

// GapEnd implements capture.Handler.
func (t *Tracker) GapEnd(at uint64) {
	t.gaps.open--
	t.gaps.endedAt = at
	if t.gaps.open > 0 {
		return
	}
	for pid := range t.processes {
		_ = t.Adopt(pid, at) // it may have ended
	}
}
