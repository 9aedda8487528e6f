package tracker

// WatchRuntimes is called between batches of samples. A runtime may then ask for the next one sooner.
func (t *Tracker) WatchRuntimes() {
	t.maxDelay = t.options.Delay
	for _, p := range t.processes {
		p.space.Watch()
		t.maxDelay = p.space.MaxDelay(t.maxDelay)
	}
}
