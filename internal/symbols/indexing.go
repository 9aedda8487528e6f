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

// bulkLookups is how many lookups read so much of a file that an index would have paid.
const bulkLookups = 10_000

// An openIndex is a mapped index.
type openIndex struct {
	*index.Index
	mapping *mapped.File
}

// fingerprint changes when better debug data appears, or any is replaced. A build ID alone would
// not: a program keeps it when it is stripped.
func (t *Table) fingerprint() index.Fingerprint {
	var facts []byte
	for _, file := range []*elf.File{t.file, t.withDWARF()} {
		facts = fmt.Appendln(facts, len(file.Data), len(file.Sections), file.ModTime().UnixNano())
	}
	return sha256.Sum256(facts)
}

func (t *Table) openIndex() *openIndex {
	id := t.file.BuildID()
	if id == "" {
		return nil
	}
	mapping, err := mapped.Open(indexes.Path(id))
	if err != nil {
		return nil
	}
	x, want := &openIndex{mapping: mapping}, t.fingerprint()
	if fault := mapped.Guard(func() { x.Index, err = index.Parse(mapping.Data, want) }); fault != nil || err != nil {
		_ = mapping.Close()
		return nil
	}
	indexes.Touch(id)
	return x
}

func (t *Table) closeIndex() {
	if t.index != nil {
		_ = t.index.mapping.Close()
		t.index = nil
	}
}

// lookUp answers from the index if there is a sound one, and otherwise from the file.
func (t *Table) lookUp(addr uint64) []source.Frame {
	if !t.soughtIndex {
		t.index, t.soughtIndex = t.openIndex(), true
	}
	if t.index != nil {
		var err error
		if t.frames, err = t.index.AppendFrames(t.frames[:0], addr); err == nil {
			return t.frames
		}
		t.closeIndex()
	}
	t.unindexedLookups++
	t.frames = t.load().appendFrames(t.frames[:0], addr)
	return t.frames
}

// IndexIfItPays builds an index after a bulk of lookups, if there has been such a bulk before. The
// first time it only leaves an empty file, since most builds of a program are symbolized once.
// An index that is damaged or out of date counts as that file.
func (t *Table) IndexIfItPays() {
	var id string
	t.read(func() {
		if t.unindexedLookups >= bulkLookups && len(t.warned) == 0 {
			id = t.file.BuildID()
		}
	})
	if id == "" {
		return
	}
	// A cache that cannot be written only costs time.
	if _, err := os.Stat(indexes.Path(id)); err == nil {
		_ = t.BuildIndex()
	} else {
		_ = indexes.Write(id, func(io.Writer) error { return nil })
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
	id := t.file.BuildID()
	if id == "" {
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
	if len(t.warned) > 0 || t.file.Changed() || t.finder.Changed() {
		return errors.New("its debug data is damaged, incomplete or changing")
	}
	t.unindexedLookups = 0
	return indexes.Write(id, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
