package python

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/stack"
)

// From 3.14 a task records the task that awaits it. A task that waits has a coroutine, whose frame has what it awaits
// on top of its values; and so on, down to a future.

const (
	firstToRecordAwaiters = 14
	mostAwaiters          = 128
	mostDelegates         = 1024
)

// An awaitReader follows tasks and their coroutines, in what the plan has copied or in a process that stands still.
type awaitReader struct {
	*chainReader
	isCut bool
}

func (r *awaitReader) field(object uint64, offset int64) uint64 {
	value, ok := r.copied.Word(object + uint64(offset))
	r.isCut = r.isCut || !ok
	return value
}

// rootOfRunningTask returns the task, and the address of its outermost frame; or 0 for both.
func (r *chainReader) rootOfRunningTask(state uint64) (task, frame uint64) {
	if r.tasks == nil {
		return 0, 0
	}
	task, _ = r.copied.Word(state + uint64(r.tasks.runningTask))
	coroutine, ok := r.copied.Word(task + uint64(r.tasks.coroutine))
	if !ok {
		return 0, 0
	}
	return task, coroutine + uint64(r.generatorFrame)
}

// endOfAwaiters is no frame: it says why the async view goes no further.
func (i *interpreter) endOfAwaiters(end stack.End) stack.Location {
	last := i.names.Locate(vm.UnknownFunction, 0, stack.KindTrampoline)
	last.Suspended = true
	last.AsyncEnd = end
	return last
}

// appendAwaiters appends those of a task, and why there are no more.
func (r *awaitReader) appendAwaiters(frames []stack.Location, task uint64) []stack.Location {
	for range mostAwaiters {
		hasSeveral := byte(r.field(task, r.tasks.hasSeveralAwaiters)) != 0
		if hasSeveral {
			return append(frames, r.endOfAwaiters(stack.EndUnknown))
		}
		task = r.field(task, r.tasks.awaitedBy)
		if task == 0 && !r.isCut {
			return append(frames, r.endOfAwaiters(stack.EndComplete))
		}
		var own []stack.Location
		if byte(r.field(task, r.tasks.isTask)) != 0 {
			own = r.framesOf(r.field(task, r.tasks.coroutine))
		}
		if r.isCut {
			return append(frames, r.endOfAwaiters(stack.EndMemoryMissing))
		}
		for n, frame := range own {
			frame.Suspended = true
			frame.Async = n == 0
			frames = append(frames, frame)
		}
	}
	return append(frames, r.endOfAwaiters(stack.EndDepthLimit))
}

// framesOf returns those of a coroutine that is not running, and of all that it delegates to, innermost first.
func (r *awaitReader) framesOf(object uint64) (frames []stack.Location) {
	hasType := func(types []uint64) bool {
		kind := r.field(object, r.objectType) - r.bias
		return kind != 0 && slices.Contains(types, kind)
	}
	for object != 0 && !r.isCut {
		if hasType(r.delegates.wrappers()) {
			object = r.field(object, r.objectSize)
		}
		if !hasType(r.delegates.withFrames()) {
			break
		}
		addr := r.frameOf(object)
		frame, ok := r.copied.Bytes(addr, r.frameSize())
		if ok {
			r.code = r.codeAt(wordAt(frame, r.frameCode)&referenceBits, frame)
		}
		if !ok || r.code == nil || len(frames) == mostDelegates {
			r.isCut = true
			break
		}
		instruction, _ := r.instructionOf(frame)
		frames = append(frames, r.names.Locate(r.code.function, r.lineAt(r.code, instruction), stack.KindInterpreted))
		// Before 3.13 nothing tells a generator's yield from its yield from.
		if r.progressOf(object, frame) != isAwaiting || r.minor < 13 && hasType([]uint64{r.delegates.generator}) {
			break
		}
		object = r.field(r.stackTopOf(addr), -word) & referenceBits
	}
	slices.Reverse(frames)
	return frames
}

func (r *awaitReader) frameOf(generator uint64) uint64 {
	if r.minor < 11 {
		return r.field(generator, r.generatorFrame)
	}
	return generator + uint64(r.generatorFrame)
}

// A progress is how far a coroutine has come.
type progress int

const (
	isCreated progress = iota
	isAwaiting
	isRunningOrDone
)

func (r *awaitReader) progressOf(generator uint64, frame []byte) progress {
	if r.minor >= 11 {
		switch int64(byte(r.field(generator, r.generatorState))) {
		case r.stateAwaiting:
			return isAwaiting
		case r.stateCreated:
			return isCreated
		}
		return isRunningOrDone
	}
	switch {
	case frame == nil || r.isRunning(frame):
		return isRunningOrDone
	case intAt(frame, r.frameInstruction) < 0:
		return isCreated
	}
	return isAwaiting
}

// stackTopOf returns the address above a suspended frame's last value.
func (r *awaitReader) stackTopOf(frame uint64) uint64 {
	top := r.field(frame, r.frameStackTop)
	switch {
	case r.minor == 10:
		return top + word*uint64(uint32(r.field(frame, r.frameProgress)))
	case 11 <= r.minor && r.minor < 14:
		return frame + uint64(r.frameLocals) + word*uint64(uint32(top))
	}
	return top
}
