package symbols

// UsesIndex reports whether the last lookup was answered from an index.
func (t *Table) UsesIndex() bool { return t.index != nil }

// IndexName returns the name of its file in the cache.
func (t *Table) IndexName() string { return t.indexName() }
