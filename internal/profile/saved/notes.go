// Package saved is what the reader and the writer of pprof files share: the saved form of a profile,
// which docs/outputs.md specifies.
package saved

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/stack"
)

// The keys of a sample's labels.
const (
	LabelEnd     = "end"
	LabelPID     = "pid"
	LabelTID     = "tid"
	LabelThread  = "thread"
	LabelProcess = "process"

	// These two are numbers, so a text with the same key is another label.
	LabelParent  = "ppid"
	LabelCommand = "command_number"

	LabelService   = "service"
	LabelContainer = "container_id"
)

// IsOwnLabel reports whether a key is taken, so that Profile.Labels may not have it.
func IsOwnLabel(key string) bool {
	return slices.Contains([]string{LabelEnd, LabelPID, LabelTID, LabelThread, LabelProcess, LabelService, LabelContainer}, key)
}

// NotesPrefix starts the comment that holds the notes. pprof does not show comments that start with "#".
const NotesPrefix = "#truestack "

// WarningPrefix starts the comments that show the warnings in other tools.
const WarningPrefix = "truestack warning: "

// Version changes only when a reader of the old one would misread a file.
const Version = 1

// Notes are what pprof has no field for.
type Notes struct {
	Version   int       `json:"version"`
	Title     string    `json:"title,omitempty"`
	Lost      uint64    `json:"lost,omitempty"`
	Warnings  []string  `json:"warnings,omitempty"`
	Unchecked bool      `json:"unchecked,omitempty"`
	Traits    []Traits  `json:"traits"`             // the distinct ones
	Locations []int     `json:"locations"`          // an index into Traits for each location
	Wrappers  []uint64  `json:"wrappers,omitempty"` // function IDs
	Glue      []uint64  `json:"glue,omitempty"`     // the same
	Offsets   []int64   `json:"offsets,omitempty"`  // for each location: see OffsetOf
	Checksum  Checksum  `json:"checksum"`
	Respelled Spellings `json:"respelled,omitempty"`

	Hidden    []uint64    `json:"hidden,omitempty"`    // function IDs
	Awaiters  []Awaiters  `json:"awaiters,omitempty"`  // in the order of their samples
	Generated []Generated `json:"generated,omitempty"` // in the order of their locations
	// SampleLabels has the keys of the labels that a program gave its samples, by how the file spells them.
	SampleLabels map[string]string `json:"sample_labels,omitempty"`

	Times        *Times   `json:"times,omitempty"`
	Commands     []string `json:"commands,omitempty"` // LabelCommand counts them from 1
	Every        int64    `json:"every,omitempty"`
	Selected     bool     `json:"selected,omitempty"`
	Inexact      int64    `json:"inexact,omitempty"`
	InexactValue int64    `json:"inexact_value,omitempty"`
}

// Awaiters are one run of the suspended frames that a sample's list of locations leaves out.
type Awaiters struct {
	Sample    int     `json:"sample"` // counts from 0
	After     int     `json:"after"`  // so many of its own locations
	Locations []int32 `json:"locations"`
}

// Generated is the position from which a source map has given one line of a location.
type Generated struct {
	Location int    `json:"location"`
	Depth    int    `json:"depth,omitempty"` // among the location's lines, from 0
	File     string `json:"file"`
	Line     int    `json:"line"`
	Column   int    `json:"column"`
}

// OffsetOf returns 1 for an address at the start of its function, and so on; 0 if that is unknown.
// Code that the compiler has split off may lie before the start, and is counted from -1.
func OffsetOf(address, start uint64) int64 {
	switch offset := int64(address - start); {
	case start == 0:
		return 0
	case offset >= 0:
		return offset + 1
	default:
		return offset
	}
}

// StartOf undoes OffsetOf.
func StartOf(address uint64, offset int64) uint64 {
	switch {
	case offset == 0:
		return 0
	case offset > 0:
		offset--
	}
	return address - uint64(offset)
}

// Spellings hold the strings that are not UTF-8, by what stands for them in the file. Strict readers
// refuse a whole file for one such string.
type Spellings map[string][]byte

// Spell returns a string as the file holds it.
func (all Spellings) Spell(s string) string {
	spelled := terminal.ValidText(s)
	if spelled != s {
		all[spelled] = []byte(s)
	}
	return spelled
}

// Original undoes Spell.
func (all Spellings) Original(spelled string) string {
	if raw, ok := all[spelled]; ok {
		return string(raw)
	}
	return spelled
}

// Traits are spelled out by name, so that the file does not depend on how Go numbers them.
type Traits struct {
	Kind    stack.Kind `json:"kind"`
	Via     stack.Via  `json:"via"`
	Exact   bool       `json:"exact,omitempty"`
	Unnamed bool       `json:"unnamed,omitempty"` // the location's one line only spells its address

	TailCall      bool      `json:"tail_call,omitempty"`
	LostTailCalls bool      `json:"lost_tail_calls,omitempty"`
	Async         bool      `json:"async,omitempty"`
	Suspended     bool      `json:"suspended,omitempty"`
	AsyncEnd      stack.End `json:"async_end,omitempty"`
}

// A Checksum ties the notes to the locations. Tools that rewrite a profile keep its comments but
// number its locations and functions anew.
type Checksum uint32

// Add takes in the numbers of one location. It returns scratch, for the next call.
func (c *Checksum) Add(values []uint64, scratch []byte) []byte {
	scratch = scratch[:0]
	for _, value := range values {
		scratch = binary.LittleEndian.AppendUint64(scratch, value)
	}
	*c = Checksum(crc32.Update(uint32(*c), crc32.IEEETable, scratch))
	return scratch
}
