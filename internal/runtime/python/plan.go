package python

import (
	"math"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const (
	threadAnchor unwind.AnchorKey = 'p'<<16 | 'y'<<8 | 't' // the thread pointer
	stateAnchor  unwind.AnchorKey = 'p'<<16 | 'y'<<8 | 's' // each of the thread's states that has frames

	// A thread has a state in each interpreter that it has entered.
	mostStates = plan.MaxAnchors - 1
)

// A planner spares a sample the search of all threads, once it knows where the C library keeps a thread's state.
type planner struct {
	steps       plan.Plan // nil if they are to be built
	hasShortcut bool
	shortcut    int64 // from the thread pointer
	searches    int
}

// Some C libraries have no fixed place for it.
const mostSearches = 4

// Plan implements vm.Planner.
func (i *interpreter) Plan() (steps plan.Plan, final bool) {
	i.noteFiles()
	if i.steps == nil {
		i.steps = plan.Build(i.copyStates)
	}
	mayLoadTasks := i.minor >= firstToRecordAwaiters && i.tasks == nil
	return i.steps, (i.hasShortcut || i.searches >= mostSearches) && !mayLoadTasks
}

// learnShortcut takes what a plan has found. A wrong answer only costs time, since the plan checks it.
func (i *interpreter) learnShortcut(threadPointer, state uint64) {
	if i.hasShortcut || i.searches >= mostSearches || i.target.StandsStill {
		return
	}
	i.searches++
	self := i.word(state, i.threadSelf)
	if at, ok := i.FindInThreadRecord(self, state); ok {
		i.hasShortcut = true
		i.shortcut = int64(self + at - threadPointer)
		i.steps = nil
	}
}

func (i *interpreter) copyStates(b *plan.Builder) {
	threadPointer := b.ThreadPointer()
	b.Anchor(threadAnchor, threadPointer)
	nearest := b.Constant(vm.ThreadRecordSize - 1)
	isAnothers := func(state plan.Slot) plan.Condition {
		return plan.Below(nearest, b.Subtract(threadPointer, b.Load(state, i.threadSelf)))
	}
	interpreter := b.Load(b.Constant(i.runtime+i.bias), i.firstInterpreter)
	state := b.Load(interpreter, i.firstThread)
	onlyState := b.Constant(0)
	if i.hasShortcut {
		b.Block(func(shortcut *plan.Block) {
			shortcut.LeaveIf(plan.Below(plan.Zero, b.Load(interpreter, i.nextInterpreter)))
			kept := b.Load(threadPointer, i.shortcut)
			shortcut.LeaveIf(isAnothers(kept))
			b.Set(state, kept)
			b.Set(onlyState, kept)
		})
	}
	b.Block(func(eachInterpreter *plan.Block) {
		b.Block(func(eachState *plan.Block) {
			eachState.LeaveIf(plan.IsZero(state))
			b.Block(func(own *plan.Block) {
				own.LeaveIf(isAnothers(state))
				b.Block(func(*plan.Block) { i.copyState(b, own, state) })
				if i.tasks != nil {
					i.copyAwaiters(b, state)
				}
			})
			eachInterpreter.LeaveIf(plan.Equal(state, onlyState))
			b.Advance(state, state, i.nextThread)
			eachState.RepeatIf(plan.Always)
		})
		b.Advance(interpreter, interpreter, i.nextInterpreter)
		b.Advance(state, interpreter, i.firstThread)
		eachInterpreter.RepeatIf(plan.Below(plan.Zero, interpreter))
	})
}

// stateSize counts from threadTop.
func (l *layout) stateSize() int {
	return int(max(l.threadSerial, l.threadFreeEnd) + word - l.threadTop)
}

func (l *layout) copyState(b *plan.Builder, block *plan.Block, state plan.Slot) {
	b.Copy(state, l.threadTop, l.stateSize())
	top := b.Load(state, l.threadTop)
	if l.cframeTop == none {
		block.LeaveIf(plan.IsZero(top))
		b.Anchor(stateAnchor, state)
		l.copyFrames(b, top, func(plan.Slot) {})
		return
	}
	// A new _PyCFrame is linked before it is filled in. If its frames do not lead to its caller's, those are copied too.
	callers := b.Load(b.Load(top, l.cframeCaller), l.cframeTop)
	b.Advance(top, top, l.cframeTop)
	block.LeaveIf(plan.IsZero(b.Index(top, callers, 1)))
	b.Anchor(stateAnchor, state)
	b.Block(func(pass *plan.Block) {
		l.copyFrames(b, top, func(frame plan.Slot) {
			b.If(plan.Equal(frame, callers), func() { b.Set(callers, plan.Zero) })
		})
		b.Set(top, callers)
		pass.RepeatIf(plan.Below(plan.Zero, top))
	})
}

func (l *layout) copyFrames(b *plan.Builder, top plan.Slot, visit func(frame plan.Slot)) {
	lastCode := b.Constant(0)
	lastFile := fileSlots{addr: b.Constant(0), mark: b.Constant(0)}
	lastOtherOwner := b.Constant(ownedByLoop<<56 - 1)
	b.List(top, l.frameSize(), l.frameCaller, func(frame plan.Slot) {
		visit(frame)
		b.Block(func(each *plan.Block) {
			if l.minor >= 12 {
				endingInOwner := b.Load(frame, l.frameOwner+1-word)
				each.LeaveIf(plan.Below(lastOtherOwner, endingInOwner))
			}
			l.copyCodeOf(b, frame, lastCode, lastFile)
		})
	})
}

func (l *layout) copyCodeOf(b *plan.Builder, frame, lastCode plan.Slot, lastFile fileSlots) {
	b.Block(func(whole *plan.Block) {
		code := b.Load(frame, l.frameCode)
		if l.minor >= 14 {
			code = b.Mask(code, referenceBits)
		}
		if l.isFreeThreaded {
			index := b.Mask(b.Load(frame, l.frameCopy), math.MaxUint32)
			b.If(plan.Below(plan.Zero, index), func() {
				b.Copy(b.Index(b.Load(code, l.codeCopies), index, word), l.copiesEntries, word)
			})
		}
		whole.LeaveIf(plan.Equal(code, lastCode))
		b.Set(lastCode, code)
		l.copyCode(b, code, lastFile)
	})
}

// fileSlots hold the latest file's name.
type fileSlots struct {
	addr plan.Slot
	mark plan.Slot // its first character less evaluatedMark
}

// evaluatedMark starts the name of a file that is none, such as "<string>".
const evaluatedMark = '<'

func (l *layout) copyCode(b *plan.Builder, code plan.Slot, lastFile fileSlots) {
	b.Copy(code, 0, int(l.codeEnd))
	name := b.Load(code, l.codeName)
	file := b.Load(code, l.codeFile)
	flags := b.Mask(b.Load(code, l.codeFlags), isFunction)
	l.copyString(b, name)
	b.Block(func(other *plan.Block) {
		other.LeaveIf(plan.Equal(file, lastFile.addr))
		b.Set(lastFile.addr, file)
		l.copyString(b, file)
		b.Set(lastFile.mark, b.Add(b.Mask(b.Load(file, l.asciiData), math.MaxUint8), -evaluatedMark))
	})
	b.Block(func(brief *plan.Block) {
		b.If(plan.Below(plan.Zero, lastFile.mark), func() { brief.LeaveIf(plan.Below(plan.Zero, flags)) })
		lines := b.Load(code, l.codeLines)
		b.Copy(lines, l.objectSize, word)
		b.CopyUpTo(lines, l.bytesData, b.Load(lines, l.objectSize), plan.MaxCopy)
	})
}

func (l *layout) copyString(b *plan.Builder, text plan.Slot) {
	b.Block(func(whole *plan.Block) {
		b.Copy(text, l.stringLength, l.stringHeaderSize())
		size := b.Load(text, l.stringLength)
		state := b.Load(text, l.stringState)
		b.Block(func(ascii *plan.Block) {
			ascii.LeaveIf(plan.IsZero(b.Mask(state, stringIsASCII<<l.stringKindBit)))
			b.CopyUpTo(text, l.asciiData, size, plan.MaxCopy)
			whole.LeaveIf(plan.Always)
		})
		for _, width := range []int64{2, 4} {
			b.Block(func(wide *plan.Block) {
				wide.LeaveIf(plan.IsZero(b.Mask(state, uint64(width)<<l.stringKindBit)))
				b.Set(size, b.Index(plan.Zero, size, width))
			})
		}
		b.CopyUpTo(text, l.wideData, size, plan.MaxCopy)
	})
}
