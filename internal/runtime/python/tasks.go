package python

import (
	"errors"
	"fmt"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/stack"
)

const mostTasks = 1 << 20

// MayHaveTasks implements vm.TaskWalker.
func (i *interpreter) MayHaveTasks() bool { return len(i.taskModules()) > 0 }

// taskModules returns the globals of asyncio.tasks, for each interpreter that has imported it.
func (i *interpreter) taskModules() (found []uint64) {
	for _, state := range i.linked(i.word(i.runtime+i.bias, i.firstInterpreter), i.nextInterpreter, 0) {
		if module := i.item(i.word(state, i.modules), "asyncio.tasks"); module != 0 {
			found = append(found, i.word(module, i.objectSize))
		}
	}
	return found
}

// linked returns the members of a list, from the first up to an end.
func (o *objects) linked(first uint64, next int64, end uint64) (members []uint64) {
	seen := map[uint64]bool{0: true, end: true}
	for member := first; !seen[member] && len(members) < mostTasks; member = o.word(member, next) {
		seen[member] = true
		members = append(members, member)
	}
	return members
}

// item returns 0 if a dictionary lacks the key.
func (o *objects) item(dict uint64, name string) uint64 {
	for key, value := range o.dict(dict) {
		if o.word(key, o.fields.stringLength) == uint64(len(name)) && o.str(key) == name {
			return value
		}
	}
	return 0
}

// weakSet returns the objects in a weakref.WeakSet.
func (o *objects) weakSet(instance uint64) (members []uint64) {
	const maskAfterHeader, tableAfterHeader, entrySize = 2 * word, 3 * word, 2 * word
	set, header := o.attribute(instance, "data"), o.fields.objectSize
	table := o.word(set, header+tableAfterHeader)
	for entries := o.Span(table, table+(o.word(set, header+maskAfterHeader)+1)*entrySize); len(entries) > 0; entries = entries[entrySize:] {
		if reference, hash := wordAt(entries, 0), int64(wordAt(entries, word)); reference != 0 && hash != -1 {
			members = append(members, o.word(reference, header))
		}
	}
	return members
}

// listTasks returns those of asyncio's own lists. From 3.14 only the ones that are written in Python are in a set.
func (i *interpreter) listTasks(modules []uint64) (tasks []uint64) {
	for _, globals := range modules {
		tasks = append(tasks, i.weakSet(i.item(globals, "_all_tasks"))...)
		tasks = append(tasks, i.weakSet(i.item(globals, "_scheduled_tasks"))...)
	}
	if i.tasks == nil {
		return tasks
	}
	addList := func(head uint64) {
		for _, node := range i.linked(i.Word(head), 0, head) {
			tasks = append(tasks, node-uint64(i.tasks.node))
		}
	}
	for _, state := range i.linked(i.word(i.runtime+i.bias, i.firstInterpreter), i.nextInterpreter, 0) {
		addList(state + uint64(i.tasks.interpreterTasks))
		for _, thread := range i.linked(i.word(state, i.firstThread), i.nextThread, 0) {
			addList(thread + uint64(i.tasks.threadTasks))
		}
	}
	return tasks
}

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
func (i *interpreter) WalkTasks([]vm.WalkedThread) (walked []vm.WalkedTask, err error) {
	i.noteFiles()
	modules := i.taskModules()
	if len(modules) == 0 {
		return nil, nil
	}
	for _, task := range i.listTasks(modules) {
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
			trace = stack.Trace{End: stack.EndMemoryMissing}
		} else if i.tasks != nil && isInC {
			trace.Locations = r.appendAwaiters(trace.Locations, task)
		}
		for n := range trace.Locations {
			trace.Locations[n].Via = stack.ViaRuntime
		}
		walked = append(walked, vm.WalkedTask{ID: task, Name: i.nameOfTask(name), State: "suspended", Trace: trace})
	}
	return walked, err
}

// standingStill reads the process itself in place of a copy.
type standingStill struct{ memory *vm.Memory }

func (s standingStill) Bytes(addr uint64, size int) ([]byte, bool) {
	data := s.memory.Span(addr, addr+uint64(size))
	return data, data != nil
}

func (s standingStill) Word(addr uint64) (uint64, bool) {
	data := s.memory.Peek(addr, word)
	return wordAt(data, 0), len(data) == word
}

func (standingStill) PC() stack.PC { return stack.PC{} }
