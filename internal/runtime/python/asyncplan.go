package python

import (
	"math"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
)

// taskOffsets are what the module _asyncio publishes.
type taskOffsets struct {
	awaitedBy, isTask, hasSeveralAwaiters, coroutine, node int64
	interpreterTasks, runningTask, threadTasks             int64
}

// readTaskOffsets returns nil if the file has none.
func readTaskOffsets(file *elf.File) *taskOffsets {
	const size, farthest = 13 * word, 1 << 20
	data := file.RawData(file.Section(".AsyncioDebug"))
	if len(data) < size {
		return nil
	}
	at := func(index uint64) int64 { return int64(min(vm.WordAt(data, index*word), farthest)) }
	return &taskOffsets{
		awaitedBy: at(2), isTask: at(3), hasSeveralAwaiters: at(4), coroutine: at(5), node: at(6),
		interpreterTasks: at(8), runningTask: at(11), threadTasks: at(12),
	}
}

// delegateTypes are the addresses of the types of what a coroutine can await. One that has no symbol is 0.
type delegateTypes struct {
	coroutine, asyncGenerator, generator uint64
	// These only point to one of those.
	wrapper, sender, thrower uint64
}

func findDelegateTypes(file *elf.File) delegateTypes {
	find := func(name string) uint64 {
		symbol, _ := file.LookupSymbol(name)
		return symbol.Value
	}
	return delegateTypes{
		coroutine: find("PyCoro_Type"), asyncGenerator: find("PyAsyncGen_Type"), generator: find("PyGen_Type"),
		wrapper: find("_PyCoroWrapper_Type"), sender: find("_PyAsyncGenASend_Type"), thrower: find("_PyAsyncGenAThrow_Type"),
	}
}

func (d *delegateTypes) withFrames() []uint64 {
	return []uint64{d.coroutine, d.asyncGenerator, d.generator}
}

func (d *delegateTypes) wrappers() []uint64 { return []uint64{d.wrapper, d.sender, d.thrower} }

func (i *interpreter) copyAwaiters(b *plan.Builder, state plan.Slot) {
	b.Block(func(whole *plan.Block) {
		task := b.Keep(state, i.tasks.runningTask)
		whole.LeaveIf(plan.IsZero(task))
		b.Copy(task, i.tasks.coroutine, word)
		left := b.Constant(mostAwaiters)
		lastCode := b.Constant(0)
		lastFile := fileSlots{addr: b.Constant(0), mark: b.Constant(0)}
		b.Block(func(each *plan.Block) {
			b.Block(func(*plan.Block) {
				each.LeaveIf(plan.IsSet(b.Mask(b.Keep(task, i.tasks.hasSeveralAwaiters), math.MaxUint8)))
				b.Set(task, b.Keep(task, i.tasks.awaitedBy))
			})
			each.LeaveIf(plan.IsZero(task))
			b.Block(func(chain *plan.Block) {
				b.Block(func(*plan.Block) { chain.LeaveIf(plan.IsZero(b.Mask(b.Keep(task, i.tasks.isTask), math.MaxUint8))) })
				i.copyDelegates(b, b.Keep(task, i.tasks.coroutine), lastCode, lastFile)
			})
			b.Set(left, b.Add(left, -1))
			each.RepeatIf(plan.IsSet(left))
		})
	})
}

func (i *interpreter) copyDelegates(b *plan.Builder, object, lastCode plan.Slot, lastFile fileSlots) {
	leaveUnless := func(block *plan.Block, types []uint64) {
		b.Block(func(*plan.Block) {
			block.LeaveUnlessAmong(b.Add(b.Keep(object, i.objectType), -int64(i.bias)), types...)
		})
	}
	b.Block(func(each *plan.Block) {
		b.Block(func(wrapped *plan.Block) {
			leaveUnless(wrapped, i.delegates.wrappers())
			b.Set(object, b.Keep(object, i.objectSize))
		})
		leaveUnless(each, i.delegates.withFrames())
		frame := b.Add(object, i.generatorFrame)
		b.Copy(frame, 0, i.frameSize())
		i.copyCodeOf(b, frame, lastCode, lastFile)
		each.LeaveIf(plan.IsSet(b.Add(b.Mask(b.Keep(object, i.generatorState), math.MaxUint8), -i.stateAwaiting)))
		b.Set(object, b.Mask(b.Keep(b.Keep(frame, i.frameStackTop), -word), referenceBits))
		each.RepeatIf(plan.Always)
	})
}
