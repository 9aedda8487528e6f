package ruby

import (
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const (
	threadAnchor unwind.AnchorKey = 'r'<<16 | 'b'<<8 | 't' // the thread's record, or 0

	codeAhead = 96 // bytes from the pc on, which YJIT may soon write over
	// remembered is how many of the latest functions are not copied again, so that a recursion costs little.
	remembered = 4
	// nearFrames is how many of the innermost have their names copied even if they are old. Most methods are first seen there.
	nearFrames = 3
	// mixer makes one word of two addresses. Their plain sums are often equal, since objects lie in rows.
	mixer = 0x5851f42d4c957f2d
	// firstVariables is how many of a class's instance variables are searched for its name.
	firstVariables = 4
)

// A copier writes the plan. Its slots last from one frame to the next.
type copier struct {
	*plan.Builder
	*layout
	recent              [remembered]plan.Slot
	lastFile, lastOwner plan.Slot
	firstFar            plan.Slot // of the frames
	oldMark, entryMark  plan.Slot // constants that each frame needs
}

func (i *interpreter) copyThread(b *plan.Builder) {
	c := copier{Builder: b, layout: i.layout}
	frame := b.Constant(0)
	end := b.Constant(0)
	b.Block(func(block *plan.Block) {
		thread := i.loadThread(b)
		b.Anchor(threadAnchor, thread)
		block.LeaveIf(plan.IsZero(thread))
		b.Copy(b.PC(), 0, codeAhead)
		b.Copy(thread, i.threadName, word)
		c.copyString(b.Load(thread, i.threadName))
		b.Copy(thread, i.threadContext, word)
		context := b.Load(thread, i.threadContext)
		b.Copy(context, 0, contextSize)
		values := b.Load(context, contextStack)
		b.Advance(frame, context, contextFrame)
		b.Set(end, b.Index(values, b.Load(context, contextStackWords), word))
		c.declareStacks(values, end)
	})
	for n := range c.recent {
		c.recent[n] = b.Constant(0)
	}
	c.lastFile = b.Constant(0)
	c.lastOwner = b.Constant(0)
	c.firstFar = b.Add(frame, nearFrames*i.frameSize)
	c.oldMark = b.Constant(uint64(i.oldFlags))
	c.entryMark = b.Constant(entryType)
	b.Block(func(each *plan.Block) {
		each.LeaveIf(plan.IsZero(frame))
		b.Block(func(next *plan.Block) {
			c.copyFrame(frame)
			b.Set(frame, b.Add(frame, i.frameSize))
			next.RepeatIf(plan.Below(frame, end))
		})
	})
}

func (i *interpreter) loadThread(b *plan.Builder) plan.Slot {
	// glibc's thread pointer leads to a vector, which has each library's block.
	const vectorAt, vectorEntrySize = word, 2 * word
	block := b.ThreadPointer()
	if i.thread.isInLibrary {
		module := b.Load(b.Constant(i.thread.module+i.bias), 0)
		b.Advance(block, b.Index(b.Load(block, vectorAt), module, vectorEntrySize), 0)
	}
	return b.Load(block, i.thread.offset)
}

// declareStacks keeps Ruby's own stack, which is large and mostly unused, out of the copy of the native one.
// A fiber has it at the top of that, and a thread has it in one of its first native frames.
func (c *copier) declareStacks(values, end plan.Slot) {
	const largestStack, mostAbove = 64 << 20, 64 << 10
	c.Block(func(block *plan.Block) {
		sp := c.Register(spRegister)
		block.LeaveIf(plan.Below(c.Constant(largestStack), c.Subtract(values, sp)))
		c.Stack(sp, values, plan.Zero)
		top := c.ThreadPointer()
		block.LeaveIf(plan.Below(c.Constant(mostAbove), c.Subtract(top, end)))
		c.Stack(end, top, end)
	})
}

func (c *copier) copyFrame(frame plan.Slot) {
	c.Block(func(whole *plan.Block) {
		c.Copy(frame, 0, int(c.frameSize))
		code := c.Load(frame, frameCode)
		entry := c.Load(frame, frameEnvironment)
		c.copyEnvironments(entry)
		owner := c.Constant(0) // whose name is to be copied
		c.Block(func(method *plan.Block) {
			flags := c.copyEntry(method, entry)
			c.Advance(owner, entry, entryOwner)
			definition := c.Load(entry, entryDefinition)
			c.Copy(definition, 0, definitionSize)
			method.LeaveIf(plan.Below(frame, c.firstFar))
			method.LeaveIf(plan.Below(c.Mask(flags, uint64(c.oldFlags)), c.oldMark))
			method.LeaveIf(plan.IsSet(c.Mask(c.Load(definition, 0), sharingBits)))
			whole.LeaveIf(plan.IsZero(code))
			c.Set(owner, plan.Zero)
			method.LeaveIf(plan.IsSet(c.Subtract(code, c.Load(definition, definitionCode))))
			c.Copy(code, 0, word) // it can be younger than its method's entry
			whole.LeaveIf(plan.Equal(c.Mask(c.Load(code, 0), uint64(c.oldFlags)), c.oldMark))
		})
		c.Block(func(*plan.Block) {
			function := c.Index(code, entry, mixer)
			for _, recent := range c.recent {
				whole.LeaveIf(plan.Equal(function, recent))
			}
			for n := remembered - 1; n > 0; n-- {
				c.Set(c.recent[n], c.recent[n-1])
			}
			c.Set(c.recent[0], function)
		})
		c.copyOwner(owner)
		whole.LeaveIf(plan.IsZero(code))
		c.copyCode(code)
	})
}

// copyEnvironments follows those of blocks out to the method's, and leaves in the slot what that has for an entry.
func (c *copier) copyEnvironments(environment plan.Slot) {
	c.Block(func(each *plan.Block) {
		c.Copy(environment, environmentEntry, environmentSize)
		each.LeaveIf(plan.IsSet(c.Mask(c.Load(environment, environmentFlags), localFlag)))
		c.Set(environment, c.Mask(c.Load(environment, environmentOuter), addressBits))
		each.RepeatIf(plan.IsSet(environment))
	})
	c.Advance(environment, environment, environmentEntry)
}

// unlessType gives 0 if the object, which has just been copied, has these flags.
func (c *copier) unlessType(object plan.Slot, mask uint64, flags int64) plan.Slot {
	return c.Add(c.Mask(c.Load(object, 0), mask), -flags)
}

// copyEntry gives the flags of a method's entry, or leaves the block if the frame has none.
func (c *copier) copyEntry(method *plan.Block, entry plan.Slot) (flags plan.Slot) {
	c.Copy(entry, 0, entrySize)
	flags = c.Load(entry, 0)
	c.Block(func(indirect *plan.Block) {
		kind := c.Mask(flags, internalTypeMask)
		indirect.LeaveIf(plan.Equal(kind, c.entryMark))
		method.LeaveIf(plan.IsSet(c.Add(kind, -specialsType)))
		c.Advance(entry, entry, specialsEntry)
		c.Copy(entry, 0, entrySize)
		c.Advance(flags, entry, 0)
		method.LeaveIf(plan.IsSet(c.unlessType(entry, internalTypeMask, entryType)))
	})
	return flags
}

func (c *copier) copyOwner(owner plan.Slot) {
	c.Block(func(block *plan.Block) {
		block.LeaveIf(plan.IsZero(owner))
		block.LeaveIf(plan.Equal(owner, c.lastOwner))
		c.Set(c.lastOwner, owner)
		if c.className == none {
			c.copyNameAmongVariables(owner)
		} else {
			c.copyClassName(owner)
		}
	})
}

func (c *copier) copyClassName(class plan.Slot) {
	c.Copy(class, 0, c.classSize())
	c.Block(func(singleton *plan.Block) {
		singleton.LeaveIf(plan.IsSet(c.unlessType(class, typeMask|uint64(c.singletonFlag), classType|c.singletonFlag)))
		c.Advance(class, class, c.classAttached)
		c.Copy(class, 0, c.classSize())
	})
	c.copyString(c.Load(class, c.className))
}

// copyNameAmongVariables takes the first that is a string, since a plan cannot look one up. A singleton
// class's first is what it is attached to.
func (c *copier) copyNameAmongVariables(class plan.Slot) {
	c.Block(func(search *plan.Block) {
		isSecond := c.Constant(0)
		value := c.Constant(0)
		c.Block(func(each *plan.Block) {
			c.Copy(class, 0, c.classSize())
			other := c.unlessType(class, typeMask|uint64(c.singletonFlag), classType|c.singletonFlag)
			c.Set(value, c.copyVariables(class))
			each.LeaveIf(plan.IsSet(other))
			search.LeaveIf(plan.IsSet(isSecond))
			c.Set(isSecond, class)
			c.Advance(class, value, 0)
			each.RepeatIf(plan.Always)
		})
		end := c.Add(value, firstVariables*c.variableSize())
		c.Block(func(each *plan.Block) {
			c.Advance(class, value, 0)
			c.copyString(class)
			search.LeaveIf(plan.IsZero(c.unlessType(class, typeMask, stringType)))
			c.Set(value, c.Add(value, c.variableSize()))
			each.RepeatIf(plan.Below(value, end))
		})
	})
}

// copyVariables gives the address of the first one's value.
func (c *copier) copyVariables(class plan.Slot) plan.Slot {
	if c.classExtension == none {
		values := c.Load(class, c.classVariables)
		c.Copy(values, 0, firstVariables*word)
		return values
	}
	extension := c.Load(class, c.classExtension)
	c.Copy(extension, 0, int(c.classVariables)+word)
	table := c.Load(extension, c.classVariables)
	c.Copy(table, 0, tableSize)
	entries := c.Load(table, tableEntries)
	c.Copy(entries, 0, firstVariables*tableEntrySize)
	return c.Add(entries, tableEntryValue)
}

func (c *copier) copyCode(code plan.Slot) {
	c.Block(func(block *plan.Block) {
		c.Copy(code, 0, codeSize)
		block.LeaveIf(plan.IsSet(c.unlessType(code, internalTypeMask, codeType)))
		body := c.Load(code, codeBody)
		c.Copy(body, 0, c.bodySize())
		file := c.Load(body, bodyFile)
		c.copyString(c.Load(body, bodyLabel))
		block.LeaveIf(plan.Equal(file, c.lastFile))
		c.Set(c.lastFile, file)
		c.Copy(file, 0, stringSize)
		c.If(plan.IsZero(c.unlessType(file, typeMask, arrayType)), func() { c.Advance(file, file, arrayEmbedded) })
		c.copyString(file)
	})
}

func (c *copier) copyString(object plan.Slot) {
	c.Block(func(whole *plan.Block) {
		c.Copy(object, 0, stringSize)
		length := c.Load(object, stringLength)
		c.Block(func(embedded *plan.Block) {
			embedded.LeaveIf(plan.IsSet(c.Mask(c.Load(object, 0), stringIsApart)))
			if c.embeddedText == stringText {
				whole.LeaveIf(plan.Below(length, c.Constant(stringSize-stringText+1)))
				c.CopyUpTo(object, stringText, length, plan.MaxCopy)
			}
			whole.LeaveIf(plan.Always)
		})
		c.CopyUpTo(c.Load(object, stringText), 0, length, plan.MaxCopy)
	})
}
