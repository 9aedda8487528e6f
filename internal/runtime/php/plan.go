package php

import (
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const (
	frameAnchor unwind.AnchorKey = 'p'<<16 | 'h'<<8 | 'f' // the innermost frame
	endAnchor   unwind.AnchorKey = 'p'<<16 | 'h'<<8 | 'e' // the plan has met none of its limits
)

// A copier writes the plan. It spares a frame the copies that the one before has had.
type copier struct {
	*plan.Builder
	*layout
	lastFunction, lastClass, lastFile plan.Slot
}

func (i *interpreter) copyChain(b *plan.Builder) {
	globals := b.Constant(i.globals + i.bias)
	innermost := b.Load(globals, i.currentFrame)
	b.Anchor(frameAnchor, innermost)
	b.Block(func(running *plan.Block) {
		running.LeaveIf(plan.IsZero(innermost))
		c := copier{Builder: b, layout: i.layout, lastFunction: b.Constant(0), lastClass: b.Constant(0), lastFile: b.Constant(0)}
		c.copyOp(b.Register(opRegister))
		b.Copy(globals, i.throwingOp, word)
		c.copyOp(b.Load(globals, i.throwingOp))
		b.List(innermost, frameSize, frameCaller, func(frame plan.Slot) {
			b.Block(func(each *plan.Block) { c.copyCallee(frame, each) })
		})
	})
	b.Anchor(endAnchor, plan.Zero)
}

// copyCallee follows the copy of a frame in the list.
func (c *copier) copyCallee(frame plan.Slot, block *plan.Block) {
	c.Block(func(ordinary *plan.Block) {
		function := c.Load(frame, frameFunction)
		ordinary.LeaveIf(plan.IsZero(function))
		c.copyRunning(frame, function)
		block.LeaveIf(plan.Always)
	})
	generator := c.Add(frame, -c.generatorPlaceholder)
	block.LeaveIf(plan.Not(plan.Equal(generator, c.Load(frame, frameThis))))
	c.Block(func(each *plan.Block) {
		c.Copy(generator, c.generatorFrame, int(c.generatorDelegate+word-c.generatorFrame))
		delegate := c.Load(generator, c.generatorDelegate)
		each.LeaveIf(plan.IsZero(delegate))
		waiting := c.Load(generator, c.generatorFrame)
		c.Copy(waiting, 0, frameSize)
		c.copyRunning(waiting, c.Load(waiting, frameFunction))
		c.Set(generator, delegate)
		each.RepeatIf(plan.Always)
	})
}

func (c *copier) copyOp(op plan.Slot) { c.Copy(op, opDetail, opSize-opDetail) }

func (c *copier) copyRunning(frame, function plan.Slot) {
	op := c.Load(frame, frameOp)
	c.Block(func(other *plan.Block) {
		other.LeaveIf(plan.Equal(function, c.lastFunction))
		c.Set(c.lastFunction, function)
		c.copyFunction(function, other)
	})
	c.copyOp(op)
}

func (c *copier) copyFunction(function plan.Slot, block *plan.Block) {
	c.Copy(function, 0, functionHeadSize)
	isInternal := c.Mask(c.Load(function, functionType), typeInternal)
	class := c.Load(function, functionClass)
	c.copyString(c.Load(function, functionName))
	c.Block(func(other *plan.Block) {
		other.LeaveIf(plan.IsZero(class))
		other.LeaveIf(plan.Equal(class, c.lastClass))
		c.Set(c.lastClass, class)
		c.Copy(class, className, word)
		c.copyString(c.Load(class, className))
	})
	block.LeaveIf(plan.Below(plan.Zero, isInternal))
	c.Copy(function, c.functionOpCount, c.bodySize())
	file := c.Load(function, c.functionFile)
	block.LeaveIf(plan.Equal(file, c.lastFile))
	c.Set(c.lastFile, file)
	c.copyString(file)
}

func (c *copier) copyString(text plan.Slot) {
	c.Block(func(*plan.Block) {
		c.CopyUpTo(text, 0, c.Add(c.Load(text, stringLength), stringData), plan.MaxCopy)
	})
}
