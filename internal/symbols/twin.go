package symbols

import (
	"os"

	"github.com/truestack-dev/truestack/internal/format/elf"
)

// Twin returns a second table of the same file, so that two goroutines can each decode their own part of it.
// The two share only what they inflate. It is nil if an index leaves nothing to decode, if the debug data has
// given trouble, or if the two could answer differently. The twin is closed with the table.
func (t *Table) Twin() *Table {
	var isIndexed bool
	t.read(func() {
		isIndexed = t.hasIndex()
		if !isIndexed && t.load().golang == nil {
			t.withDWARF() // so that it is downloaded only once
		}
	})
	if isIndexed {
		return nil
	}
	twin := t.openTwin()
	// The twin seeks the debug file later than the table did, and that may have come, gone or been replaced.
	if twin == nil || !isSameFile(t.DebugFile(), twin.DebugFile()) {
		return nil
	}
	return twin
}

// InflateAhead is for a twin. It inflates what a bulk of lookups will need, but for the units, which the other
// table is busy with meanwhile.
func (t *Table) InflateAhead() {
	t.read(func() {
		r := t.load()
		if r.golang != nil { // Go's own table answers for nearly all of the code
			return
		}
		r.loadNative()
		if r.debug != nil {
			r.debug.InflateAllButUnits()
		}
	})
}

func isSameFile(a, b *elf.File) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a.Info(), b.Info())
}

func (t *Table) openTwin() *Table {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unusable || len(t.warned) > 0 {
		return nil
	}
	if t.twin == nil {
		opts := t.opts
		opts.Quiet = true
		opts.Warn = t.warnForTwin
		t.twin = New(t.file, opts)
		t.twin.inflater = t.inflater
	}
	return t.twin
}

func (t *Table) warnForTwin(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.warn(err)
}

// closeTwin counts the twin's work as the table's own. Neither may be in use.
func (t *Table) closeTwin() {
	if t.twin == nil {
		return
	}
	t.twin.Close()
	t.unindexedLookups += t.twin.unindexedLookups
	t.twin = nil
}

func (t *Table) hasFailed() bool { return t.failed || t.twin != nil && t.twin.failed }
