package python

import (
	"encoding/binary"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A chain is the frames of one thread state that a walk has yet to place, innermost first.
type chain struct {
	frames []stack.Location
	groups []group
	// cut is why the frames after the last group could not be read to their group's end, or 0.
	cut stack.End

	nextFrame, nextGroup int
}

// A group is the frames that one call of the loop runs.
type group struct {
	end int    // of its frames in the chain
	tie uint64 // an address in that call's native frame, from 3.11
	// mayOnlyDelegate says, before 3.11, that its frame is a generator's which the loop does not seem to be
	// running. To throw into the one that it yields from, a generator is linked with no call of the loop.
	mayOnlyDelegate bool
}

func (c *chain) closeGroup(tie uint64) {
	c.groups = append(c.groups, group{end: len(c.frames), tie: tie})
}

// A chainReader reads nothing but what the plan has copied, in the plan's order.
type chainReader struct {
	*interpreter
	copied copies
	state  []byte // from threadTop
	cframe uint64
	// The plan copies neither again for the next frame.
	code *code
	file sampledFile

	task, taskRoot uint64 // the task that is running and its outermost frame, or 0
	wasInGenerator bool   // the frame before was a generator's or a coroutine's
}

// copies is the part of an *unwind.Cursor that a reader needs.
type copies interface {
	Bytes(addr uint64, size int) ([]byte, bool)
	Word(addr uint64) (uint64, bool)
	PC() stack.PC
}

func wordAt(data []byte, offset int64) uint64 { return vm.WordAt(data, uint64(offset)) }

// intAt gives 0 for a field that the version lacks.
func intAt(data []byte, offset int64) int32 {
	if offset == none || offset+4 > int64(len(data)) {
		return 0
	}
	return int32(binary.LittleEndian.Uint32(data[offset:]))
}

func (r *chainReader) stateField(offset int64) uint64 { return wordAt(r.state, offset-r.threadTop) }

// read fills a chain from a thread state.
func (r *chainReader) read(c *chain, state uint64) {
	r.state, _ = r.copied.Bytes(state+uint64(r.threadTop), r.stateSize())
	r.task, r.taskRoot = r.rootOfRunningTask(state)
	top := r.stateField(r.threadTop)
	if r.cframeTop == none {
		r.readFrom(c, top)
	} else {
		r.readCFrames(c, top)
	}
	if c.cut == 0 && r.code != nil && r.code.startsThread {
		r.outermost.state = state
		r.outermost.serial = r.stateField(r.threadSerial)
		r.outermost.walk = r.target.Walks
	}
}

// readCFrames allows for a call of the loop that has linked its _PyCFrame, but not yet filled it in.
func (r *chainReader) readCFrames(c *chain, innermost uint64) {
	readFrom := func(cframe uint64) {
		r.cframe = cframe
		top, _ := r.copied.Word(cframe + uint64(r.cframeTop))
		r.readFrom(c, top)
	}
	readFrom(innermost)
	if len(c.groups) > 0 || r.copied.PC().IsReturn() {
		return
	}
	caller, _ := r.copied.Word(innermost + uint64(r.cframeCaller))
	readFrom(caller)
	if len(c.groups) == 0 {
		readFrom(innermost)
	}
}

func (r *chainReader) readFrom(c *chain, addr uint64) {
	*c = chain{frames: c.frames[:0], groups: c.groups[:0]}
	r.code = nil
	var landmark uint64 // a frame at each depth that is a power of two, to which a cycle comes back
	for depth := 0; addr != 0 && c.cut == 0; depth++ {
		frame, wasCopied := r.copied.Bytes(addr, r.frameSize())
		switch {
		case !wasCopied:
			c.cut = stack.EndMemoryMissing
		case addr == landmark:
			*c = chain{frames: c.frames[:0], groups: c.groups[:0], cut: stack.EndBadAddress}
		case depth == unwind.MaxFrames:
			c.cut = stack.EndDepthLimit
		case r.minor == 12 && frame[r.frameOwner] >= ownedByLoop:
			c.cut = r.leaveCFrame(c, wordAt(frame, r.frameCaller))
		case r.minor > 12 && frame[r.frameOwner] >= ownedByLoop:
			c.closeGroup(addr)
		default:
			c.cut = r.addFrame(c, addr, frame, depth == 0)
		}
		if depth&(depth+1) == 0 {
			landmark = addr
		}
		addr = wordAt(frame, r.frameCaller)
	}
	if last := len(c.groups) - 1; c.cut == 0 && last >= 0 && c.groups[last].mayOnlyDelegate {
		c.groups = c.groups[:last]
		c.cut = stack.EndNoRule // 3.9 does not link such a frame to its caller
	}
	if last := len(c.groups) - 1; c.cut == 0 && (last < 0 || c.groups[last].end < len(c.frames)) {
		c.cut = stack.EndBadAddress // the frames lead to no call of the loop
	}
	if c.cut == stack.EndBadAddress && len(c.groups) == 0 {
		c.frames = c.frames[:0] // nothing bears them out
	}
}

func (r *chainReader) addFrame(c *chain, addr uint64, frame []byte, isInnermost bool) stack.End {
	codeAddr := wordAt(frame, r.frameCode) & referenceBits
	if r.code == nil || r.code.addr != codeAddr {
		r.code = r.codeAt(codeAddr, frame)
	}
	if r.code == nil {
		return stack.EndMemoryMissing
	}
	instruction, isInCode := r.instructionOf(frame)
	hasReturned := r.threadFreeStart != none && r.stateField(r.threadFreeStart) <= addr && addr < r.stateField(r.threadFreeEnd)
	if r.code.stepsTasks && r.wasInGenerator && r.minor >= firstToRecordAwaiters { // the plan has not copied its task
		c.frames = append(c.frames, r.endOfAwaiters(stack.EndMemoryMissing))
	}
	switch {
	case (hasReturned || !isInCode) && !isInnermost:
		return stack.EndBadAddress
	case hasReturned || !isInCode: // the compiler has put off some of the stores that set it up
	case r.minor < 11 || instruction >= int64(r.code.firstTraced) || frame[r.frameOwner] == ownedByGenerator:
		c.frames = append(c.frames, r.names.Locate(r.code.function, r.lineAt(r.code, instruction), stack.KindInterpreted))
	}
	r.wasInGenerator = r.minor >= 11 && frame[r.frameOwner] == ownedByGenerator && addr != r.taskRoot
	if addr == r.taskRoot {
		awaiters := awaitReader{chainReader: &chainReader{interpreter: r.interpreter, copied: r.copied}}
		c.frames = awaiters.appendAwaiters(c.frames, r.task)
	}
	r.outermost.frame = addr
	switch {
	case r.minor < 11:
		c.groups = append(c.groups, group{end: len(c.frames), mayOnlyDelegate: r.code.flags&canYield != 0 && !r.isRunning(frame)})
	case r.minor == 11 && frame[r.frameIsEntry] != 0:
		// A generator that only passes a throw on still has the mark from when it last ran.
		if end := r.leaveCFrame(c, wordAt(frame, r.frameCaller)); frame[r.frameOwner] != ownedByGenerator {
			return end
		}
	}
	return 0
}

func (l *layout) isRunning(frame []byte) bool {
	if l.minor == 9 {
		return frame[l.frameProgress] != 0
	}
	return intAt(frame, l.frameProgress) < 0
}

// instructionOf counts in units of two bytes. It is -1 before the first.
func (r *chainReader) instructionOf(frame []byte) (instruction int64, isInCode bool) {
	const unit = 2
	switch r.minor {
	case 9:
		return int64(intAt(frame, r.frameInstruction)) >> 1, true
	case 10:
		return int64(intAt(frame, r.frameInstruction)), true
	}
	start := r.code.addr + uint64(r.codeEnd)
	if index := intAt(frame, r.frameCopy); index != 0 {
		start, _ = r.copied.Word(r.code.copies + uint64(r.copiesEntries) + uint64(index)*word)
	}
	instruction = int64(wordAt(frame, r.frameInstruction)-start) / unit
	return instruction, -1 <= instruction && instruction <= int64(r.code.size)
}

// leaveCFrame ends a group, which counts only if the frame after it is the one that the next _PyCFrame runs.
func (r *chainReader) leaveCFrame(c *chain, caller uint64) stack.End {
	next, _ := r.copied.Word(r.cframe + uint64(r.cframeCaller))
	// The outermost lies in the thread state, and runs nothing.
	if running, _ := r.copied.Word(next + uint64(r.cframeTop)); running != caller {
		return stack.EndBadAddress
	}
	c.closeGroup(r.cframe)
	r.cframe = next
	return 0
}
