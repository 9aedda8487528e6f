// Package pprof writes and reads the saved form of a profile, which docs/outputs.md specifies.
package pprof

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/stack"
)

// The keys of a sample's labels.
const (
	labelEnd     = "end"
	labelPID     = "pid"
	labelTID     = "tid"
	labelThread  = "thread"
	labelProcess = "process"

	labelService   = "service"
	labelContainer = "container_id"
)

// IsOwnLabel reports whether a key is taken, so that Profile.Labels may not have it.
func IsOwnLabel(key string) bool {
	return slices.Contains([]string{labelEnd, labelPID, labelTID, labelThread, labelProcess, labelService, labelContainer}, key)
}

// notesPrefix starts the comment that holds the notes. pprof does not show comments that start with "#".
const notesPrefix = "#truestack "

// warningPrefix starts the comments that show the warnings in other tools.
const warningPrefix = "truestack warning: "

// version changes only when a reader of the old one would misread a file.
const version = 1

// notes are what pprof has no field for.
type notes struct {
	Version   int      `json:"version"`
	Title     string   `json:"title,omitempty"`
	Lost      uint64   `json:"lost,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
	Unchecked bool     `json:"unchecked,omitempty"`
	Traits    []traits `json:"traits"`             // the distinct ones
	Locations []int    `json:"locations"`          // an index into Traits for each location
	Wrappers  []uint64 `json:"wrappers,omitempty"` // function IDs
	Offsets   []int64  `json:"offsets,omitempty"`  // for each location: see offsetOf
	Checksum  checksum `json:"checksum"`

	// Strict readers refuse a whole file for one string that is not UTF-8.
	Respelled map[string][]byte `json:"respelled,omitempty"`
}

// offsetOf returns 1 for an address at the start of its function, and so on; 0 if that is unknown.
// Code that the compiler has split off may lie before the start, and is counted from -1.
func offsetOf(address, start uint64) int64 {
	switch offset := int64(address - start); {
	case start == 0:
		return 0
	case offset >= 0:
		return offset + 1
	default:
		return offset
	}
}

// startOf undoes offsetOf.
func startOf(address uint64, offset int64) uint64 {
	switch {
	case offset == 0:
		return 0
	case offset > 0:
		offset--
	}
	return address - uint64(offset)
}

// spell returns a string as the file holds it.
func (n *notes) spell(s string) string {
	spelled := terminal.ValidText(s)
	if spelled != s {
		n.Respelled[spelled] = []byte(s)
	}
	return spelled
}

// original undoes spell.
func (n *notes) original(spelled string) string {
	if raw, ok := n.Respelled[spelled]; ok {
		return string(raw)
	}
	return spelled
}

// traits are spelled out by name, so that the file does not depend on how Go numbers them.
type traits struct {
	Kind    stack.Kind `json:"kind"`
	Via     stack.Via  `json:"via"`
	Exact   bool       `json:"exact,omitempty"`
	Unnamed bool       `json:"unnamed,omitempty"` // the location's one line only spells its address
}

// A checksum ties the notes to the locations. Tools that rewrite a profile keep its comments but
// number its locations and functions anew.
type checksum uint32

func (c *checksum) add(values []uint64, scratch []byte) []byte {
	scratch = scratch[:0]
	for _, value := range values {
		scratch = binary.LittleEndian.AppendUint64(scratch, value)
	}
	*c = checksum(crc32.Update(uint32(*c), crc32.IEEETable, scratch))
	return scratch
}
