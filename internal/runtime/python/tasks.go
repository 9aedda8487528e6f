package python

import (
	"errors"
	"fmt"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/stack"
)

// mostTaskFrames bounds a whole dump, since each task repeats the frames of all that await it.
const mostTaskFrames = 1 << 22

var errTooManyTasks = errors.New("there are too many asyncio tasks, so some are not shown")

// partsOf returns a task's coroutine and name. No header has the layout of one that is written in C, but the name follows
// the coroutine, and no other coroutine follows that.
func (i *interpreter) partsOf(task uint64) (coroutine, name uint64, isInC bool) {
	const largest = 256
	size := min(i.word(i.typeOf(task), i.typeName+word), largest)
	if size <= uint64(i.objectSize)+2*word {
		return i.attribute(task, "_coro"), i.attribute(task, "_name"), false
	}
	for at := int64(size) - 2*word; at >= i.objectSize; at -= word {
		if field := i.word(task, at); i.typeOf(field) == i.delegates.coroutine+i.bias {
			return field, i.word(task, at+word), true
		}
	}
	return 0, 0, true
}

// nameOfTask takes a string or, from 3.12, the number that its name is to be made of.
func (i *interpreter) nameOfTask(name uint64) string {
	if i.flagsOfType(name)&makesStrings != 0 {
		return i.str(name)
	}
	const digitBits = 1<<30 - 1
	return fmt.Sprint("Task-", i.word(name, i.objectSize+word)&digitBits)
}

// WalkTasks implements vm.TaskWalker. A task that is running shows in its thread.
func (i *interpreter) WalkTasks([]vm.WalkedThread) ([]vm.WalkedTask, error) {
	return i.walkTasks(mostTaskFrames)
}

func (i *interpreter) walkTasks(mostFrames int) (walked []vm.WalkedTask, err error) {
	i.noteFiles()
	modules := i.taskModules()
	if len(modules) == 0 {
		return nil, nil
	}
	tasks, isCut := i.listTasks(modules)
	frameCount := 0
	for _, task := range tasks {
		if frameCount >= mostFrames {
			return walked, errTooManyTasks
		}
		r := awaitReader{chainReader: &chainReader{interpreter: i, copied: standingStill{&i.Memory}}}
		coroutine, name, isInC := i.partsOf(task)
		if i.typeOf(coroutine) != i.delegates.coroutine+i.bias {
			if i.nameOfType(task) != "NoneType" { // as is what a dead reference points to
				err = errors.New("asyncio's tasks are shown only if they run a coroutine that is written in Python")
			}
			continue
		}
		frame, _ := r.copied.Bytes(r.frameOf(coroutine), i.frameSize())
		if r.progressOf(coroutine, frame) == isRunningOrDone {
			continue
		}
		trace := stack.Trace{Locations: r.framesOf(coroutine), End: stack.EndComplete}
		if r.isCut {
			frameCount += len(trace.Locations)
			trace = stack.Trace{End: stack.EndMemoryMissing}
		} else if i.tasks != nil && isInC {
			trace.Locations = r.appendAwaiters(trace.Locations, task)
		}
		frameCount += len(trace.Locations)
		for n := range trace.Locations {
			trace.Locations[n].Via = stack.ViaRuntime
		}
		walked = append(walked, vm.WalkedTask{ID: task, Name: i.nameOfTask(name), State: "suspended", Trace: trace})
	}
	if isCut {
		return walked, errTooManyTasks
	}
	return walked, err
}

// standingStill reads the process itself in place of a copy.
type standingStill struct{ *vm.Memory }

func (s standingStill) Word(addr uint64) (uint64, bool) {
	return s.CheckedWord(addr)
}

func (standingStill) PC() stack.PC { return stack.PC{} }
