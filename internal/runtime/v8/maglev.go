package v8

import (
	"cmp"
	"slices"
	"sort"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/format/wire"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/stack"
)

// maglev finds the calls in progress in code from Maglev, which records no source positions. What it
// does record, for each call and each check that can fail, is the interpreter's frames to go on with.
type maglev struct {
	*compiled
	translations []byte
	entries      []byte  // for each exit: a bytecode offset, the index of its translation, and its pc
	returns      []point // of calls
	points       []point // the calls and the checks; nil until a pc between calls needs them
	calls        map[int]*[]stack.Symbol
	functions    map[uint64]*function // the outermost and the inlined ones, by SharedFunctionInfo
}

// A point is where an instruction ends that can lead to an exit.
type point struct {
	pc   uint64
	exit int
}

const (
	entryWords = 3
	// The entries follow the inlining positions and three counts.
	entriesAfterInlinings = 4
)

func (c *compiled) readMaglev() *maglev {
	r := c.r
	elements := r.array(c.field(r.deoptData), word)
	m := &maglev{
		compiled: c, translations: r.array(vm.WordAt(elements, 0), 1), calls: map[int]*[]stack.Symbol{},
		entries: elements[min(uint64(len(elements)), word*(r.inlinings+entriesAfterInlinings)):],
	}
	o := c.optimized
	m.functions = map[uint64]*function{o.shared: r.readFunction(o.shared)}
	for index := range o.inlined {
		if index >= 0 {
			m.functions[o.literal(index)] = r.readFunction(o.literal(index))
		}
	}
	r.heldBytes += len(elements) + len(m.translations)
	const headerSize = 16
	header := wire.At(r.Peek(c.End, headerSize), r.safepointCount)
	count, sizes := uint64(header.U32()), arch.Word(header.U32())
	registersSize, pcSize, exitSize := uint64(sizes.Bits(3, 1)), uint64(sizes.Bits(6, 4)), uint64(sizes.Bits(9, 7))
	if !sizes.Bit(0) {
		return m
	}
	entrySize := 2*pcSize + exitSize + 1 + registersSize
	for entry := range slices.Chunk(r.Span(c.End+headerSize, c.End+headerSize+count*entrySize), int(entrySize)) {
		if exit := int(littleEndian(entry[pcSize:][:exitSize])) - 1; exit >= 0 {
			m.returns = append(m.returns, point{littleEndian(entry[:pcSize]), exit})
		}
	}
	return m
}

func littleEndian(data []byte) uint64 {
	var whole [word]byte
	copy(whole[:], data)
	return vm.WordAt(whole[:], 0)
}

func (m *maglev) exitCount() int { return len(m.entries) / (entryWords * word) }

func (m *maglev) exitField(exit, field int) int {
	return smi(vm.WordAt(m.entries, uint64(exit*entryWords+field)*word))
}

func (m *maglev) exitAt(pc uint64) (int, bool) {
	const pcField = 2
	return sort.Find(m.exitCount(), func(i int) int { return cmp.Compare(pc, uint64(m.exitField(i, pcField))) })
}

// callsAt returns no calls if only the outermost function is sure. It reports false if the calls at that
// very pc are recorded, but cannot be named.
func (m *maglev) callsAt(pc stack.PC) (calls *[]stack.Symbol, ok bool) {
	if exit, isExit := m.exitOfCall(pc); isExit {
		calls = m.callsOf(exit)
		return calls, calls != nil || len(m.optimized.inlinings) == 0
	}
	if len(m.optimized.inlinings) == 0 {
		return nil, true
	}
	if m.points == nil {
		m.findPoints()
	}
	// Between two points, only the calls that both are in are sure.
	next, _ := slices.BinarySearchFunc(m.points, pc.Lookup()+1, comparePoint)
	if next == 0 || next == len(m.points) {
		return nil, true
	}
	before, after := m.callsOf(m.points[next-1].exit), m.callsOf(m.points[next].exit)
	if before == nil || after == nil {
		return nil, true
	}
	return sharedCalls(*before, *after), true
}

func (m *maglev) exitOfCall(pc stack.PC) (int, bool) {
	if !pc.IsReturn() {
		return 0, false
	}
	if i, ok := slices.BinarySearchFunc(m.returns, pc.Addr(), comparePoint); ok {
		return m.returns[i].exit, true
	}
	return m.exitAt(pc.Addr()) // the code has been given up
}

func comparePoint(p point, pc uint64) int { return cmp.Compare(p.pc, pc) }

func sharedCalls(a, b []stack.Symbol) *[]stack.Symbol {
	n := 1
	for n < min(len(a), len(b)) && a[len(a)-n] == b[len(b)-n] && a[len(a)-n-1].Function == b[len(b)-n-1].Function {
		n++
	}
	shared := slices.Clone(a[len(a)-n:])
	shared[0].Column = 0
	if shared[0].Line != b[len(b)-n].Line {
		shared[0].Line = 0
	}
	return &shared
}

func (m *maglev) findPoints() {
	m.points = append([]point{}, m.returns...)
	var inst arch.Inst
	code := m.text
	for at := 0; at < len(code); at += inst.Len {
		m.r.cpu.Decode(code[at:], uint64(at), &inst)
		if inst.Flow != arch.Call && inst.Target != 0 {
			if exit, ok := m.exitAt(inst.Target); ok {
				m.points = append(m.points, point{uint64(at + inst.Len), exit})
			}
		}
	}
	slices.SortFunc(m.points, func(a, b point) int { return cmp.Compare(a.pc, b.pc) })
}

func (m *maglev) callsOf(exit int) *[]stack.Symbol {
	const translationField, interpretedFrames = 1, 2 // the first two kinds of operation
	if calls, ok := m.calls[exit]; ok || exit >= m.exitCount() {
		return calls
	}
	var calls []stack.Symbol
	for _, op := range m.translation(m.exitField(exit, translationField), true) {
		if op.kind >= interpretedFrames {
			continue
		}
		shared := m.optimized.literal(int32(signed(op.second)))
		f := m.functions[shared]
		if f == nil || len(calls) == 0 && shared != m.optimized.shared {
			return nil
		}
		calls = append(calls, f.at(signed(op.first)))
	}
	if len(calls) == 0 {
		return nil
	}
	slices.Reverse(calls)
	m.calls[exit] = &calls
	return &calls
}

// An operation describes a frame, or a value in one.
type operation struct {
	kind          uint8
	first, second uint64
}

// signed decodes an operand whose lowest bit is its sign.
func signed(operand uint64) int64 { return int64(operand>>1) * (1 - 2*int64(operand&1)) }

// translation decodes the operations at an index. Runs that equal those of an earlier one are left out there.
func (m *maglev) translation(index int, mayRefer bool) (ops []operation) {
	operands := m.r.operands
	repeat := uint8(len(operands) - 1)
	var basis []operation
	for r, begun := wire.At(m.translations, uint64(index)), false; r.Len() > 0; begun = true {
		op := operation{kind: r.U8()}
		if op.kind > repeat { // a short form of that
			op = operation{kind: repeat, first: uint64(op.kind - repeat - 1)}
		} else {
			var values [8]uint64
			for i := range operands[op.kind] - '0' {
				values[i] = r.ULEB()
			}
			op.first, op.second = values[0], values[1]
		}
		switch begins := op.kind-m.r.beginOperation < 2; {
		case begins == begun:
			return ops
		case begins && op.first > 0 && mayRefer:
			basis = m.translation(index-int(op.first), false)
		case op.kind == repeat:
			rest := basis[min(len(ops), len(basis)):]
			ops = append(ops, rest[:min(op.first, uint64(len(rest)))]...)
		case !begins:
			ops = append(ops, op)
		}
	}
	return ops
}
