package jit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/format/perfmap"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/stack"
)

// A mapSource follows a process's perf map, which may turn up at any time.
type mapSource struct {
	timeline
	target  *vm.Target
	finder  mapFinder // nil if the process's files cannot be reached
	file    *os.File
	entries *perfmap.Reader
	failed  bool
}

func (m *mapSource) update(since, now uint64) {
	if m.failed || m.finder == nil {
		return
	}
	if file, err := m.finder.open(m.file); file != nil {
		closeRead(m.file)
		m.file, m.entries = file, perfmap.NewReader(file)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.target.Warn(fmt.Errorf("ignoring %s: %w", m.finder.path(), err))
	}
	if m.file == nil {
		return
	}
	if m.changes == 0 {
		since = 0 // the lines that we find at first may be of any age
	}
	err := m.entries.Read(func(entry perfmap.Entry) bool {
		old, _ := m.Lookup(entry.Addr, codemap.Now)
		if old.Code == nil || old.Start != entry.Addr || old.End != entry.Addr+entry.Size || old.Code.description != justName(entry.Name) {
			m.appear(m.newRange(justName(entry.Name), entry.Addr, entry.Size), since, now, 0)
		}
		return !m.full()
	})
	switch {
	case err != nil:
	case m.full():
		err = fmt.Errorf("it has over %d lines", maxFunctions)
	case m.entries.Skipped > 0:
		m.target.Warn(fmt.Errorf("%s has lines that are not \"START SIZE name\", which are skipped", m.finder.path()))
	}
	m.failed = err != nil
	if m.failed {
		m.target.Warn(fmt.Errorf("cannot read all of %s: %w", m.finder.path(), err))
	}
}

func (m *mapSource) close() {
	closeRead(m.file)
	if m.finder != nil {
		m.finder.close()
	}
}

// justName is the description in a perf map.
type justName string

func (n justName) symbols(uint64) []stack.Symbol { return []stack.Symbol{symbolNamed(string(n))} }
func (justName) instructions() []byte            { return nil }
func (justName) frames() (cfi.FDE, uint64, bool) { return cfi.FDE{}, 0, false }
