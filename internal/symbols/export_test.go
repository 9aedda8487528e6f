package symbols

// UsesIndex reports whether the last lookup was answered from an index.
func (t *Table) UsesIndex() bool { return t.index != nil }
