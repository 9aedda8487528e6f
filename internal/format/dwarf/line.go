package dwarf

import (
	"math"
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/internal/format/interval"
	"github.com/truestack-dev/truestack/internal/format/wire"
)

// rowsPerCheckpoint trades memory against the rows that a lookup must run.
const rowsPerCheckpoint = 8

// A lineTable is a unit's line program.
type lineTable struct {
	unit        *unit
	dirs        []value
	files       []lineFile
	firstFile   uint64 // the number of files[0]
	section     []byte
	program     []byte
	operands    []byte // how many each standard opcode takes
	minLength   uint64
	lineBase    int32
	lineRange   uint8
	opcodeBase  uint8
	scanned     bool
	sequences   interval.Set
	firstPoint  []uint32 // for each sequence, and one more
	checkpoints []row
}

// A row is the state of the line program just after it has made a row.
type row struct {
	addr                              uint64
	next                              uint32 // position in the program
	file, line, column, discriminator uint32
	endsSequence                      bool
}

// The DW_LNS and DW_LNE opcodes that affect positions.
const (
	opExtended       = 0
	opCopy           = 1
	opAdvancePC      = 2
	opAdvanceLine    = 3
	opSetFile        = 4
	opSetColumn      = 5
	opNegateStmt     = 6
	opConstAddPC     = 8
	opFixedAdvancePC = 9

	extendedEndSequence   = 1
	extendedSetAddress    = 2
	extendedDiscriminator = 4
)

// step runs the program to its next row. It returns false at the end.
func (t *lineTable) step(r *wire.Reader, s *row) bool {
	s.discriminator = 0
	if s.endsSequence {
		*s = row{file: 1, line: 1}
	}
	for r.Len() > 0 {
		op := r.U8()
		if op >= t.opcodeBase {
			op -= t.opcodeBase
			s.addr += uint64(op/t.lineRange) * t.minLength
			s.line += uint32(t.lineBase + int32(op%t.lineRange))
			return true
		}
		switch op {
		case opCopy:
			return true
		case opAdvancePC:
			s.addr += r.ULEB() * t.minLength
		case opAdvanceLine:
			s.line += uint32(r.SLEB())
		case opSetFile:
			s.file = uint32(r.ULEB())
		case opSetColumn:
			s.column = uint32(r.ULEB())
		case opNegateStmt:
		case opConstAddPC:
			s.addr += uint64((255-t.opcodeBase)/t.lineRange) * t.minLength
		case opFixedAdvancePC:
			s.addr += uint64(r.U16())
		case opExtended:
			switch args := wire.NewReader(r.Bytes(r.ULEB())); args.U8() {
			case extendedEndSequence:
				s.endsSequence = true
				return true
			case extendedSetAddress:
				s.addr = args.Uint(args.Len())
			case extendedDiscriminator:
				s.discriminator = uint32(args.ULEB())
			}
		default:
			for range t.operands[op-1] {
				r.ULEB()
			}
		}
	}
	return false
}

// scan runs the whole program once, to find its sequences and leave checkpoints in them.
func (t *lineTable) scan() {
	t.scanned = true
	o := t.unit.object
	if !o.data.spend(uint64(len(t.program))) {
		o.damaged("line table", t.unit.stmtList.n, errBudget)
		return
	}
	var sequences []interval.Range
	points, first := o.data.scratchRows[:0], 0
	finish := func(end uint64) {
		span := interval.Range{Start: points[first].addr, End: end, ID: uint32(len(sequences))}
		if span.Start >= end || o.data.code.discarded(span) {
			points = points[:first]
			return
		}
		sequences, t.firstPoint = append(sequences, span), append(t.firstPoint, uint32(first))
		first = len(points)
	}
	r := wire.NewReader(t.program)
	s, rows, previous := row{endsSequence: true}, 0, uint64(0)
	for t.step(&r, &s) {
		if rows > 0 && s.addr < previous {
			finish(previous)
			rows = 0
		}
		if rows%rowsPerCheckpoint == 0 {
			s.next = uint32(r.Pos())
			points = append(points, s)
		}
		rows++
		previous = s.addr
		if s.endsSequence {
			finish(s.addr)
			rows = 0
		}
	}
	o.data.scratchRows = points
	if r.Failed() {
		o.damaged("line table", t.unit.stmtList.n, errCut)
		return
	}
	t.sequences, t.checkpoints = interval.NewSet(sequences), slices.Clone(points[:first])
	t.firstPoint = append(t.firstPoint, uint32(first))
}

// rowAt returns the last row of a sequence that is at or before addr.
func (t *lineTable) rowAt(sequence uint32, addr uint64) row {
	points := t.checkpoints[t.firstPoint[sequence]:t.firstPoint[sequence+1]]
	found := points[max(0, sort.Search(len(points), func(i int) bool { return points[i].addr > addr })-1)]
	r := wire.At(t.program, uint64(found.next))
	for s := found; t.step(&r, &s) && s.addr <= addr && !s.endsSequence; {
		found = s
	}
	return found
}

// find returns the position of addr, which lies in the given function, or in none if that is nil.
func (t *lineTable) find(addr uint64, in *body) (Position, bool) {
	if !t.scanned {
		t.scan()
	}
	i := t.sequences.First(addr)
	if i < 0 {
		return Position{}, false
	}
	if in != nil && t.sequences.Next(i, addr) >= 0 {
		i = t.ownSequence(i, addr, in.unit.callee(&in.calls[0]))
	}
	s := t.rowAt(t.sequences[i].ID, addr)
	return Position{File: t.fileName(uint64(s.file)), Line: s.line, Column: s.column, Discriminator: s.discriminator}, true
}

// ownSequence chooses among sequences that the linker has laid over each other by folding identical
// functions. A function's own one starts soonest after its declaration.
func (t *lineTable) ownSequence(first int, addr uint64, f *Function) int {
	best, nearest := first, uint32(math.MaxUint32)
	for i := first; i >= 0 && t.sequences[i].Start == t.sequences[first].Start; i = t.sequences.Next(i, addr) {
		start := t.checkpoints[t.firstPoint[t.sequences[i].ID]]
		if distance := start.line - f.DeclLine; distance < nearest && t.fileName(uint64(start.file)) == f.DeclFile() {
			best, nearest = i, distance
		}
	}
	return best
}

func (t *lineTable) appendBounds(bounds []uint64) []uint64 {
	if !t.scanned {
		t.scan()
	}
	for _, sequence := range t.sequences {
		s := t.checkpoints[t.firstPoint[sequence.ID]]
		bounds = append(bounds, s.addr)
		for r := wire.At(t.program, uint64(s.next)); s.addr < sequence.End && t.step(&r, &s); {
			if s.addr != bounds[len(bounds)-1] {
				bounds = append(bounds, s.addr)
			}
		}
	}
	return bounds
}
