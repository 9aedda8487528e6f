package elf

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"iter"

	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// A Note is one entry of a note segment or section.
type Note struct {
	Owner string
	Type  uint32
	Data  []byte
}

// Notes yields the notes of the note segments, then those of the note sections. One that is in
// both is yielded twice.
func (f *File) Notes() iter.Seq[Note] {
	return func(yield func(Note) bool) {
		budget := 2 * len(f.Data) // headers may point at the same bytes again and again
		goesOnAfter := func(data []byte, wideAlignment bool) bool {
			budget -= len(data)
			return budget >= 0 && yieldNotes(data, wideAlignment, yield)
		}
		for i := range f.Segments {
			if s := &f.Segments[i]; s.Type == elf.PT_NOTE && !goesOnAfter(f.SegmentData(s), s.Align == 8) {
				return
			}
		}
		for i := range f.Sections {
			if s := &f.Sections[i]; s.Type == elf.SHT_NOTE && f.Type != elf.ET_CORE && !goesOnAfter(f.RawData(s), false) {
				return
			}
		}
	}
}

func yieldNotes(data []byte, wideAlignment bool, yield func(Note) bool) bool {
	mask := uint64(3)
	if wideAlignment {
		mask = 7
	}
	for r := wire.NewReader(data); r.Len() > 0; r.Skip(-r.Pos() & mask) {
		ownerSize, dataSize, kind := r.U32(), r.U32(), r.U32()
		owner := r.Bytes(uint64(ownerSize))
		r.Skip(-r.Pos() & mask)
		note := Note{Owner: string(bytes.TrimRight(owner, "\x00")), Type: kind, Data: r.Bytes(uint64(dataSize))}
		if r.Failed() {
			break
		}
		if !yield(note) {
			return false
		}
	}
	return true
}

// BuildID returns the GNU build ID in lower-case hex, or "".
func (f *File) BuildID() string { return buildIDAmong(f.Notes()) }

// GuardedBuildID is BuildID for a caller with no [mapped.Guard] of its own. A file that has shrunk has none.
func (f *File) GuardedBuildID() (id string) {
	_ = mapped.Guard(func() { id = f.BuildID() })
	return id
}

// BuildIDOfNotes is like [File.BuildID], for notes with no file around them.
func BuildIDOfNotes(data []byte) string {
	return buildIDAmong(func(yield func(Note) bool) { yieldNotes(data, false, yield) })
}

func buildIDAmong(notes iter.Seq[Note]) string {
	const noteBuildID, longestID = 3, 64
	for note := range notes {
		if note.Owner == "GNU" && note.Type == noteBuildID && len(note.Data) <= longestID {
			return hex.EncodeToString(note.Data)
		}
	}
	return ""
}
