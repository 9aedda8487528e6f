// Package dwarf answers "which source calls are at this address" from DWARF 2 to 5.
//
// It is lazy at every level. A section is inflated as far as it is read, a unit is scanned for its
// functions when an address first falls in it, and a function for its inlined calls likewise. Line
// programs are never expanded: a lookup runs a few rows from the nearest checkpoint.
package dwarf

import (
	"errors"
	"fmt"
	"iter"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/interval"
)

// Links finds the other files that debug data refers to. They stay open for as long as the [Data].
type Links interface {
	// Supplement returns the file that dwz moved shared entries to, or nil.
	Supplement(path, buildID string) *elf.File
	// Split yields the .dwp and .dwo files that may hold a split unit. The reader checks them.
	Split(name, compDir string) iter.Seq[*elf.File]
}

// Data is the debug data of one linked file. It is not safe for concurrent use. Strings that it
// returns are copies, but for the names in a [Function].
type Data struct {
	main     *object
	links    Links
	inflater *elf.Inflater
	warn     func(error)
	code     codeRanges

	listed, unlisted         interval.Set // units by address: those in .debug_aranges, and the rest
	haveListed, haveUnlisted bool
	unitOffsets              []uint64 // by ID in those sets
	unitsByID                []*unit

	objects       []*object
	packages      map[*elf.File]*packageFile
	functionCount int
	globals       map[uint64]ref
	budget        int64
	scratch       []interval.Range
	scratchCalls  []call
	scratchRows   []row
}

// Present reports whether a file has DWARF of its own.
func Present(file *elf.File) bool {
	s := file.Section(".debug_info")
	return s != nil && s.Size > 0
}

// New returns the debug data of a file. Whatever turns out to be damaged or missing is reported to
// warn and left out of the answers.
func New(file *elf.File, links Links, inflater *elf.Inflater, warn func(error)) *Data {
	d := &Data{links: links, inflater: inflater, warn: warn, code: findCode(file), budget: 1 << 22, packages: map[*elf.File]*packageFile{}}
	d.main = d.openObject(file, "")
	return d
}

// Close frees the inflated sections. Neither d nor its Functions may be used afterwards.
func (d *Data) Close() {
	for _, o := range d.objects {
		for i := range o.sections {
			o.sections[i].Close()
		}
	}
}

// Inflated returns how many bytes have been decompressed so far, and the size of all the sections.
func (d *Data) Inflated() (inflated, whole uint64) {
	for _, o := range d.objects {
		for i := range o.sections {
			inflated, whole = inflated+o.sections[i].Inflated(), whole+o.sections[i].Size()
		}
	}
	return inflated, whole
}

// InflateAllButUnits decompresses the other large sections that lookups of code read.
func (d *Data) InflateAllButUnits() {
	for _, id := range []sectionID{secAbbrev, secRngLists, secRanges, secLine, secStr} {
		d.main.sections[id].Upto(d.main.sections[id].Size())
	}
}

// A Position is a place in a source file. Unknown fields are zero.
type Position struct {
	File                        string
	Line, Column, Discriminator uint32
}

// A Frame is one source call.
type Frame struct {
	Function *Function // nil where only the line table covers the address
	Start    uint64    // the function's, or inlined call's, entry; 0 if it has no single one
	Position
}

// AppendFrames appends the calls in progress at addr, innermost first.
func (d *Data) AppendFrames(frames []Frame, addr uint64) []Frame {
	u, body := d.find(addr)
	if u == nil {
		return frames
	}
	lines := u.lineTable()
	position, found := lines.find(addr, body)
	if body == nil {
		if found {
			frames = append(frames, Frame{Position: position})
		}
		return frames
	}
	for i := body.innermost(addr); i >= 0; i = int(body.calls[i].parent) {
		c := &body.calls[i]
		frames = append(frames, Frame{Function: body.unit.callee(c), Start: c.start, Position: position})
		position = Position{Line: c.line, Column: c.column, Discriminator: c.discriminator}
		if c.parent >= 0 {
			position.File = lines.fileName(uint64(c.file))
		}
	}
	return frames
}

// AppendBounds reads everything, and appends every address at which the frames can change.
func (d *Data) AppendBounds(bounds []uint64) []uint64 {
	bounds = d.unlistedUnits().AppendBounds(d.listedUnits().AppendBounds(bounds))
	for id := range d.unitOffsets {
		u := d.unitByID(uint32(id))
		if u == nil {
			continue
		}
		bounds = u.lineTable().appendBounds(bounds)
		table := u.bodyTable()
		bounds = table.ranges.AppendBounds(bounds)
		for i := range table.offsets {
			bounds = table.body(uint32(i)).ranges.AppendBounds(bounds)
		}
	}
	return bounds
}

var (
	errCut    = errors.New("it is cut short or malformed")
	errBudget = errors.New("it refers to the same bytes far too often")
)

// spend charges for reading bytes that any number of entries may share. It stops a small file from
// costing quadratic time.
func (d *Data) spend(n uint64) bool {
	d.budget -= int64(n)
	return d.budget >= 0
}

func (o *object) damaged(what string, offset uint64, err error) {
	for i := range o.sections {
		if cause := o.sections[i].Err(); cause != nil {
			o.data.warn(cause)
			return
		}
	}
	o.data.warn(fmt.Errorf("cannot read the %s at %#x of %s: %w", what, offset, o.file.Path, err))
}
