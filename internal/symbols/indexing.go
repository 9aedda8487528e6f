package symbols

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/symbols/cache"
	"github.com/truestack-dev/truestack/internal/symbols/index"
	"github.com/truestack-dev/truestack/internal/symbols/source"
)

var indexes = cache.Folder{Name: "index", Limit: 2 << 30}

const (
	// bulkLookups is how many lookups read so much of a file that an index would have paid.
	bulkLookups = 10_000
	// Even a few lookups inflate much of a compressed file. Indexing it costs about as much as
	// costlyRuns of those, and is brief if its debug data is small.
	costlyInflation = 1 << 20
	costlyRuns      = 8
	smallDebugData  = 16 << 20
)

// An openIndex is a mapped index.
type openIndex struct {
	*index.Index
	mapping *mapped.File
	// The checksums of pages that have been read say nothing of later damage, but cutting the file
	// short or copying over it changes its last bytes.
	tail [8]byte
}

func (x *openIndex) readTail() [8]byte { return [8]byte(x.mapping.Data[len(x.mapping.Data)-8:]) }

// stamp tells a file from all others with its build ID, which does not cover symbols or debug data,
// and which some builds fix. Images and package managers fix the time of modification too.
func stamp(file *elf.File) string {
	var changed int64
	if info := file.Info(); info != nil {
		changed = mapped.ChangeTime(info).UnixNano()
	}
	return fmt.Sprintf("%x-%x", len(file.Data), changed)
}

// fingerprint changes when better debug data appears, or any is replaced. The clock that stamps files
// can give several the same time, so it takes in some of the names too.
func (t *Table) fingerprint() index.Fingerprint {
	const sampled = 16 << 10
	sum := sha256.New()
	for _, file := range []*elf.File{t.file, t.withDWARF()} {
		fmt.Fprintln(sum, stamp(file), len(file.Sections), file.ModTime().UnixNano())
		names := file.RawData(file.Section(".strtab"))
		sum.Write(names[:min(len(names), sampled)])
	}
	return index.Fingerprint(sum.Sum(nil))
}

// indexName is empty for a file with no build ID. Copies of one build, as in a host and a container,
// have names of their own, or each would replace the other's index.
func (t *Table) indexName() string {
	if id := t.file.BuildID(); id != "" {
		return id + "-" + stamp(t.file)
	}
	return ""
}

func (t *Table) openIndex() *openIndex {
	name := t.indexName()
	if name == "" {
		return nil
	}
	mapping, err := mapped.Open(indexes.Path(name))
	if err != nil {
		return nil
	}
	x, want := &openIndex{mapping: mapping}, t.fingerprint()
	fault := mapped.Guard(func() {
		x.Index, err = index.Parse(mapping.Data, want)
		if err == nil {
			x.tail = x.readTail()
		}
	})
	if fault != nil || err != nil {
		_ = mapping.Close()
		return nil
	}
	indexes.Touch(name)
	return x
}

func (t *Table) closeIndex() {
	if t.index != nil {
		_ = t.index.mapping.Close()
		t.index = nil
	}
}

func (t *Table) hasIndex() bool {
	if !t.soughtIndex {
		t.index, t.soughtIndex = t.openIndex(), true
	}
	return t.index != nil
}

// visitIndex reports whether a sound index has answered. If not, use may have seen anything.
func (t *Table) visitIndex(addr uint64, use func([]source.Frame)) (answered bool) {
	if !t.hasIndex() {
		return false
	}
	_ = mapped.Guard(func() { // a fault leaves it unanswered
		var err error
		t.frames, err = t.index.AppendFrames(t.frames[:0], addr)
		if err == nil {
			use(t.frames)
			answered = t.index.readTail() == t.index.tail
		}
	})
	if !answered {
		t.closeIndex()
	}
	return answered
}

// IndexIfItPays builds an index once this build has been costly to read in enough runs: two with a
// bulk of lookups, or costlyRuns that inflated it. Most builds are symbolized only once, so until then
// the runs are counted in the length of the index's file. A damaged or outdated index is long enough.
func (t *Table) IndexIfItPays() {
	t.closeTwin()
	var name string
	var cost int64
	t.read(func() {
		t.noteInflation()
		switch {
		case len(t.warned) > 0:
		case t.unindexedLookups >= bulkLookups:
			name, cost = t.indexName(), costlyRuns/2
		case t.inflatedMuch:
			name, cost = t.indexName(), 1
		}
	})
	if name == "" {
		return
	}
	if info, err := os.Stat(indexes.Path(name)); err == nil {
		cost += info.Size()
	}
	// A cache that cannot be written only costs time.
	if cost >= costlyRuns {
		// The count starts again if the index cannot be built or stored.
		if indexes.Write(name, func(io.Writer) error { return nil }) == nil {
			_ = t.BuildIndex()
		}
		return
	}
	_ = indexes.Write(name, func(w io.Writer) error {
		_, err := w.Write(make([]byte, cost))
		return err
	})
}

func (t *Table) noteInflation() {
	if t.reader != nil && t.reader.debug != nil && t.unindexedLookups > 0 {
		inflated, whole := t.reader.debug.Inflated()
		t.inflatedMuch = t.inflatedMuch || inflated >= costlyInflation && whole <= smallDebugData
	}
}

// BuildIndex reads all the debug data and stores its answers in the cache.
func (t *Table) BuildIndex() error {
	err := mapped.ErrShrunk
	t.read(func() { err = t.buildIndex() })
	if err != nil {
		return fmt.Errorf("cannot index %s: %w", t.file.Path, err)
	}
	return nil
}

func (t *Table) buildIndex() error {
	name := t.indexName()
	if name == "" {
		return errors.New("it has no build ID; link it with --build-id")
	}
	r := t.load()
	data, err := index.Build(t.fingerprint(), r.bounds(), func(addr uint64) []source.Frame {
		t.frames = r.appendFrames(t.frames[:0], addr)
		return t.frames
	})
	if err != nil {
		return err
	}
	// An index would hide the warnings, and outlive their cause.
	if len(t.warned) > 0 || t.file.Changed() || t.finder.Changed() != nil {
		return errors.New("its debug data is damaged, incomplete or changing")
	}
	t.unindexedLookups, t.inflatedMuch = 0, false
	return indexes.Write(name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
