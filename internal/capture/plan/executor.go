package plan

import (
	"encoding/binary"
	"io"

	"github.com/truestack-dev/truestack/internal/unwind"
)

// A Result is what a plan has found, in the order of its steps.
type Result struct {
	Regions []unwind.Region
	Anchors []unwind.Anchor
	Stacks  []Stack
}

// AddTo puts the copies and anchors into a snapshot. The stacks are the capture's to copy, and should
// come first, since a walk looks for memory in that order.
func (r *Result) AddTo(snapshot *unwind.Snapshot) {
	snapshot.Regions = append(snapshot.Regions, r.Regions...)
	snapshot.Anchors = append(snapshot.Anchors, r.Anchors...)
}

const (
	wordSize = 8
	// A fault costs an interrupt more than all the rest, so what cannot be an address is not followed.
	lowestAddress  = 64 << 10
	highestAddress = 1 << 48
)

type executor struct {
	Result
	memory *Pages
	latest unwind.Region // what the latest OpCopy has copied
	copied int
	word   [wordSize]byte
}

// Run runs a plan on a thread that stands still.
func (p Plan) Run(regs *unwind.Registers, threadPointer uint64, memory io.ReaderAt) Result {
	e := executor{memory: NewPages(memory)}
	defer e.memory.Release()
	p = p[:min(len(p), MaxSteps)]
	var slots [NumSlots]uint64
	for next, taken := 0, 0; next < len(p) && taken < MaxRun; taken++ {
		step := &p[next]
		next++
		a, b, c := &slots[step.A], slots[step.B], slots[step.C]
		switch step.Op {
		case OpAdd:
			*a = b + step.Value
		case OpSubtract:
			*a = b - c
		case OpMask:
			*a = b & step.Value
		case OpShiftRight:
			*a = b >> ((c + step.Value) % 64)
		case OpAnd:
			*a = b & c
		case OpXor:
			*a = b ^ c
		case OpRegister:
			*a, _ = regs.Get(unwind.Reg(step.N))
		case OpPC:
			*a = regs.PC.Addr()
		case OpThreadPointer:
			*a = threadPointer
		case OpLoad:
			*a = e.load(b + step.Value)
		case OpCopy:
			if !e.copy(b+step.Value, int(step.N)) {
				return e.Result
			}
		case OpCopyUpTo:
			if !e.copy(b+step.Value, int(min(c, uint64(step.N)))) {
				return e.Result
			}
		case OpScale:
			*a = b + c*step.Value
		case OpStack:
			if len(e.Stacks) < MaxStacks {
				e.Stacks = append(e.Stacks, Stack{Low: *a, High: b, LeftAt: c})
			}
		case OpAnchor:
			if len(e.Anchors) < MaxAnchors {
				e.Anchors = append(e.Anchors, unwind.Anchor{Key: unwind.AnchorKey(step.N), Value: *a})
			}
		case OpJumpIfEqual:
			if *a == b {
				next = int(step.N)
			}
		case OpJumpIfBelow:
			if *a < b {
				next = int(step.N)
			}
		}
	}
	return e.Result
}

func (e *executor) read(data []byte, addr uint64) bool {
	if addr < lowestAddress || addr >= highestAddress {
		return false
	}
	n, _ := e.memory.ReadAt(data, int64(addr))
	return n == len(data)
}

func (e *executor) load(addr uint64) uint64 {
	if data, ok := e.latest.Slice(addr, wordSize); ok {
		return binary.LittleEndian.Uint64(data)
	}
	if !e.read(e.word[:], addr) {
		return 0
	}
	return binary.LittleEndian.Uint64(e.word[:])
}

// copy reports false once there is no room.
func (e *executor) copy(addr uint64, size int) bool {
	cost := CopyHeader + (size+wordSize-1)/wordSize*wordSize
	if size > MaxCopy || e.copied+cost > MaxCopied {
		return false
	}
	e.latest = unwind.Region{}
	data := make([]byte, size)
	if size > 0 && e.read(data, addr) {
		e.copied += cost
		e.latest = unwind.Region{Addr: addr, Data: data}
		e.Regions = append(e.Regions, e.latest)
	}
	return true
}
