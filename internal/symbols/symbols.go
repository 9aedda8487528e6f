// Package symbols names the addresses of one ELF file, from Go's pclntab, DWARF and symbol tables.
package symbols

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/symbols/locate"
	"github.com/truestack-dev/truestack/internal/symbols/source"
	"github.com/truestack-dev/truestack/stack"
)

// Options say where to find debug data.
type Options struct {
	// Root is the target's root folder, or "" for ours. It may have vanished by the first lookup.
	Root string
	// Confined keeps paths that the file names from leading to our own files, unless Root is ours.
	Confined bool
	// DebugDirs are searched before /usr/lib/debug.
	DebugDirs []string
	// Warn hears of debug data that is damaged, missing in part, or from another build. It may be nil.
	Warn func(error)
	// Package is a .dwp file to try before the usual places.
	Package string
	// Offline turns off downloads, which otherwise happen if DEBUGINFOD_URLS is set.
	Offline bool
	// Quiet turns off the progress bar that a download draws on a terminal.
	Quiet bool
}

// A Table names the addresses of one file. It is safe for concurrent use.
type Table struct {
	file     *elf.File
	opts     Options
	inflater *elf.Inflater

	mu               sync.Mutex
	finder           locate.Finder
	local            *elf.File // the separate debug file on this machine
	soughtLocal      bool
	remote           *elf.File
	soughtRemote     bool
	index            *openIndex
	soughtIndex      bool
	unindexedLookups int
	inflatedMuch     bool
	reader           *reader // nil until the first lookup, and after Release
	twin             *Table
	frames           []source.Frame
	warned           map[string]bool
	heldWarnings     []error
	holdsWarnings    bool
	checkedAt        time.Time
	searches         int // for debug files, after the first
	unusable, failed bool
}

// New returns the table of a file, which must stay open for as long as the table is used. It reads
// nothing until the first lookup.
func New(file *elf.File, opts Options) *Table {
	t := &Table{file: file, opts: opts, inflater: &elf.Inflater{}}
	t.finder = locate.Finder{File: file, Root: opts.Root, Confined: opts.Confined, Dirs: opts.DebugDirs, Package: opts.Package, Download: t.download, Warn: t.warn}
	return t
}

// File returns the file that the table describes.
func (t *Table) File() *elf.File { return t.file }

// Symbols returns the calls in progress at a link-time address, innermost first, or nil if the
// function there has no name. It implements [stack.SymbolSource].
func (t *Table) Symbols(addr, _ uint64) []stack.Symbol {
	var symbols []stack.Symbol
	answered := t.Visit(addr, func(frames []source.Frame) {
		symbols = nil
		if len(frames) == 0 || frames[len(frames)-1].Function.Linkage == "" {
			return
		}
		named := make([]stack.Symbol, 0, len(frames))
		for i := range frames {
			if s := frames[i].Symbol(t.index != nil); s.Function != "" {
				named = append(named, s)
			}
		}
		if len(named) > 0 {
			named[len(named)-1].Start = frames[len(frames)-1].Start
		}
		symbols = named
	})
	if !answered {
		return nil
	}
	return symbols
}

// Visit shows use the frames at addr, innermost first. They and their strings are valid only until
// it returns, and it must not call the table. If their source turns out to have changed, use is
// called again, and only its last call counts. Visit reports whether that ran to its end.
func (t *Table) Visit(addr uint64, use func([]source.Frame)) bool {
	return t.read(func() {
		if t.visitIndex(addr, use) {
			return
		}
		t.checkFiles()
		if t.unusable {
			return
		}
		t.unindexedLookups++
		t.frames = t.load().appendFrames(t.frames[:0], addr)
		use(t.frames)
	})
}

// Prepare decodes what a lookup of addr will need. Its warnings wait for the next lookup, so that Warn
// is not called on its goroutine.
func (t *Table) Prepare(addr uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unusable {
		return
	}
	t.holdsWarnings = true
	spell := func(frames []source.Frame) {
		for i := range frames {
			frames[i].Function.Name()
		}
	}
	fault := mapped.Guard(func() {
		if !t.visitIndex(addr, spell) {
			t.frames = t.load().appendFrames(t.frames[:0], addr)
			spell(t.frames)
		}
	})
	if fault != nil && !t.dropChanged() {
		t.giveUp(mapped.ErrShrunk)
	}
	t.holdsWarnings = false
}

// read runs f with the table locked. If a debug file shrinks meanwhile, it runs f again without that.
func (t *Table) read(f func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.passOnWarnings()
	for !t.unusable {
		if mapped.Guard(f) == nil {
			return !t.unusable
		}
		if !t.dropChanged() {
			t.giveUp(mapped.ErrShrunk)
		}
	}
	return false
}

// checkFiles notices a file that was overwritten, which gives no fault, but another build's bytes.
func (t *Table) checkFiles() {
	const interval = time.Millisecond
	if time.Since(t.checkedAt) < interval {
		return
	}
	t.checkedAt = time.Now()
	t.dropChanged()
}

// dropChanged stops using the files that have been written since they were opened, and reports whether there were any.
func (t *Table) dropChanged() bool {
	const maxSearches = 3
	if t.file.Changed() {
		t.giveUp(errors.New("the file shrank or was overwritten while it was being read"))
		return true
	}
	changed := t.finder.Changed()
	if changed == nil {
		return false
	}
	t.warn(fmt.Errorf("the debug file %s shrank or was overwritten while it was being read; if names or lines of %s are missing, run again when it is whole", changed.Path, t.file.Path))
	t.release()
	t.searches++
	t.finder.Retire(changed, t.searches < maxSearches)
	t.local, t.remote, t.soughtLocal, t.soughtRemote = nil, nil, false, false
	return true
}

func (t *Table) giveUp(cause error) {
	t.warn(fmt.Errorf("cannot read the symbols of %s: %w; run again when it is whole", t.file.Path, cause))
	t.release()
	t.unusable, t.failed = true, true
}

// DebugFile returns the separate debug file if one is on this machine, or nil. It stays open until
// Close.
func (t *Table) DebugFile() (file *elf.File) {
	t.read(func() { file = t.localDebugFile() })
	return file
}

// Release frees what lookups have decoded. Later lookups still work.
func (t *Table) Release() {
	t.mu.Lock()
	t.release()
	twin := t.twin
	t.mu.Unlock()
	if twin != nil { // its warnings take our lock
		twin.Release()
	}
}

func (t *Table) release() {
	t.noteInflation()
	if t.reader != nil {
		t.reader.close()
	}
	t.closeIndex()
	t.reader, t.frames, t.soughtIndex = nil, nil, false
}

// Close also closes the debug files, but not the file itself. Later lookups find nothing.
func (t *Table) Close() {
	t.closeTwin()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.release()
	t.finder.Close()
	t.local, t.remote, t.unusable = nil, nil, true
}

// warn reports each problem once, and only the first few: damage tends to have many effects.
func (t *Table) warn(err error) {
	const maxWarnings = 3
	if len(t.warned) >= maxWarnings || t.warned[err.Error()] {
		return
	}
	if t.warned == nil {
		t.warned = map[string]bool{}
	}
	t.warned[err.Error()] = true
	t.heldWarnings = append(t.heldWarnings, err)
	if !t.holdsWarnings {
		t.passOnWarnings()
	}
}

func (t *Table) passOnWarnings() {
	for _, err := range t.heldWarnings {
		if t.opts.Warn != nil {
			t.opts.Warn(err)
		}
	}
	t.heldWarnings = nil
}
