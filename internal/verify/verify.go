// Package verify checks the walker at every instruction of a running program.
//
// A [Target] runs the program one instruction at a time. A shadow stack follows the calls and
// returns that really happen, and each walk is compared with it.
package verify

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/process/tailcall"
	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// Options says what to check.
type Options struct {
	Steps int64 // the most instructions to check, or 0 for all
	// FramePointer checks a plain walk of the frame-pointer chain in place of the walker.
	FramePointer bool
	// Progress, if set, is told now and then how many instructions have been checked.
	Progress func(steps int64)
}

type checker struct {
	time uint64 // of the latest stop
	shadows
	cpu       arch.CPU
	target    Target
	options   Options
	walker    *unwind.Walker
	memory    stackReader
	threads   map[int]*thread
	open      []*claims
	parked    map[uint64]parked // by the address of a task's record
	scheduler vm.Tasks          // nil unless the program has tasks
	taskKinds []stack.Kind
	tailCalls *tailcall.Finder
	report    *Report
	now       observation
	linux     *machine.Machine // nil for a CPU that only firmware runs on
	// isSettling says that the steps are used up. The target is followed further only for the sake of open doubts.
	isSettling bool
}

type thread struct {
	shadow
	at   position
	inst arch.Inst // the one at that position
	kind stack.Kind
	task vm.Held // that it has in hand
	// doubts are walks that differ from the shadow stack. A function that is about to jump out of
	// its callers, as longjmp is, may rightly describe where it is going.
	doubts []doubt
	steps  int64
	// mayBlock says that its next instruction is a system call.
	mayBlock bool
	// reach is how much stack to copy beyond the frames that were seen to be called.
	reach uint64
}

// An observation is one walk.
type observation struct {
	trace stack.Trace
	space unwind.Space
	time  uint64
	code  [16]byte // at the pc
}

func (o *observation) clone() observation {
	copied := *o
	copied.trace.Locations = slices.Clone(o.trace.Locations)
	return copied
}

// Run checks the target until it ends, the steps are used up or the context is cancelled. Past the steps it
// only settles its doubts.
func Run(ctx context.Context, cpu arch.CPU, target Target, options Options) (*Report, error) {
	c := &checker{cpu: cpu, target: target, options: options, threads: map[int]*thread{}, parked: map[uint64]parked{}, report: newReport(cpu, options)}
	c.walker = unwind.NewWalker(cpu.Layout())
	c.walker.OmitsHosted = true
	c.memory = stackReader{target: target}
	c.tailCalls = tailcall.NewFinder()
	c.taskKinds = taskKinds()
	c.linux, _ = machine.Find(cpu.Machine(), cpu.Layout().WordSize)
	c.shadows = shadows{
		convention: cpu.Convention(), layout: cpu.Layout(), suspended: map[uint64]*call{}, word: c.readWord, returned: c.returned,
		isGenerated: func(addr uint64) bool {
			code, ok := target.Space().Lookup(addr, c.time)
			return ok && !marks.WasRead(code.Code.Module())
		},
		unseen: func() *claims {
			c.open = append(c.open, &claims{})
			return c.open[len(c.open)-1]
		},
	}
	for steps := int64(0); !c.isSettling || c.mayYetSettle(steps-options.Steps); {
		stop, err := target.Next()
		if err == nil {
			c.time = stop.Time
		}
		if errors.Is(err, io.EOF) || ctx.Err() != nil || err != nil && c.isSettling {
			break
		} else if err != nil {
			return nil, err
		}
		if t := c.follow(stop); t != nil && c.check(t, stop) {
			const progressEvery = 1 << 14
			steps++
			if steps%progressEvery == 0 && options.Progress != nil && !c.isSettling {
				options.Progress(steps)
			}
			c.isSettling = c.isSettling || steps == options.Steps
		}
	}
	for _, t := range c.threads {
		c.expire(t, t.steps+1)
	}
	for _, cs := range c.open {
		c.closeClaims(cs)
	}
	c.report.finish()
	return c.report, nil
}

func (c *checker) readWord(addr uint64) (uint64, bool) {
	var word [8]byte
	_, err := c.target.ReadAt(word[:c.layout.WordSize], int64(addr))
	return binary.LittleEndian.Uint64(word[:]), err == nil
}

// follow brings a thread's shadow up to a stop. It returns nil if there is nothing new to check.
func (c *checker) follow(stop *Stop) *thread {
	t, cause := c.threads[stop.Thread], stop.Cause
	if t == nil {
		t = &thread{shadow: shadow{shadows: &c.shadows}}
		c.threads[stop.Thread] = t
		if cause != Ended && !c.isSettling {
			c.report.Threads++
		}
		if cause == Stepped || cause == Interrupted {
			cause = Joined
		}
	}
	sp, _ := stop.Regs.Get(c.layout.SP)
	from, to := t.at, position{stop.Regs.PC.Addr(), sp}
	followsTasks := cause != Ended && c.noteTask(t)
	t.at = to
	switch cause {
	case Started:
		t.start(to)
	case Joined:
		t.join(to)
	case Interrupted:
		t.interrupt(stop, sp)
	case Ended:
		c.expire(t, t.steps+1)
		delete(c.threads, stop.Thread)
		return nil
	case Stepped:
		if to == from { // a repeated string instruction, or a restarted system call
			return nil
		}
		fp, _ := stop.Regs.Get(c.layout.FP)
		m := move{inst: &t.inst, from: from, to: to, fp: fp, smallStacks: slices.Contains(c.taskKinds, t.kind), followsTasks: followsTasks}
		left := t.top
		if followsTasks && m.smallStacks && c.switchTask(t, m) {
			return t
		}
		if t.advance(m) {
			c.resolveDoubts(t, left)
		} else if t.top != left && t.top == t.putBack && t.top.caller == left {
			c.judgeRestoring(t)
		}
	}
	return t
}

// check reports whether the thread could be read: another may have ended the program.
func (c *checker) check(t *thread, stop *Stop) bool {
	o := &c.now
	o.space, o.time, o.code = c.target.Space(), stop.Time, [16]byte{}
	n, _ := c.target.ReadAt(o.code[:], int64(t.at.pc))
	c.cpu.Decode(o.code[:n], t.at.pc, &t.inst)
	t.mayBlock = c.linux != nil && c.linux.StartsWithCall(o.code[:n])
	snapshot := c.memory.read(stop, t)
	if n == 0 && len(snapshot.Regions) == 0 {
		return false
	}
	c.walker.Walk(o.space, snapshot, &o.trace)
	for o.trace.End == stack.EndMemoryMissing && c.memory.extend(t, c.scheduler != nil) {
		c.walker.Walk(o.space, snapshot, &o.trace)
	}
	t.kind = o.trace.Locations[0].Kind
	if c.options.FramePointer {
		c.walkChain(stop, t)
	}
	t.steps++
	c.expire(t, t.steps-maxDoubtSteps)
	if c.isSettling {
		return true
	}
	result := compare(&o.trace, t.top, t.home.excuses())
	if result.verdict == wrong && result.call.interrupted {
		if injected := c.withInjectedCall(t.top, result.call); injected != nil {
			result = compare(&o.trace, injected, t.home.excuses())
		}
	}
	if result.verdict <= flagged && !result.away && !c.options.FramePointer {
		if at := c.judgeTailCalls(o.trace.Locations[:result.at], t.top); at != 0 {
			c.report.add(o, outcome{verdict: wrong, at: at, truth: returnAddresses(t.top), isTailCall: true}, 1)
			return true
		}
	}
	switch result.verdict {
	case consistent:
		c.claimOlder(o, result)
	case exact, flagged:
		c.report.add(o, outcome{verdict: result.verdict, at: result.at, blameFirst: result.call.walked}, 1)
	case wrong, unjudged:
		c.doubt(t, result)
	}
	return true
}

// withInjectedCall returns the stack that a handler has arranged to return to, if it has made it look
// as if the interrupted code had called a function, as Go does to preempt and to panic. Else it returns nil.
func (c *checker) withInjectedCall(top, interrupted *call) *call {
	slot := interrupted.sp - uint64(c.layout.WordSize)
	pushed, _ := c.readWord(slot)
	resumesAt, ok := c.readWord(interrupted.slot)
	if !ok || interrupted.slot == 0 || !c.convention.CallPushes || pushed != interrupted.ret || resumesAt == interrupted.ret {
		return nil
	}
	return rebuilt(top, interrupted, &call{caller: interrupted, ret: resumesAt, sp: slot, interrupted: true}, func(*call) {})
}

// walkChain replaces the trace with what the frame pointers alone say. Like other tools' walks it
// has no way to know a root, so it counts as complete if it is as long as the true stack.
func (c *checker) walkChain(stop *Stop, t *thread) {
	o, word := &c.now, uint64(c.layout.WordSize)
	o.trace.Locations, o.trace.End = o.trace.Locations[:1], stack.EndUnknown
	fp, _ := stop.Regs.Get(c.layout.FP)
	for floor := t.at.sp; fp >= floor && len(o.trace.Locations) < unwind.MaxFrames; {
		record := fp + uint64(c.convention.SavedFP)
		ret, _ := c.readWord(record + word)
		location, ok := o.locate(stack.ReturnAddress(ret &^ c.layout.NonAddressBits))
		if !ok {
			break
		}
		location.Via, floor = stack.ViaFramePointer, fp+word
		o.trace.Locations = append(o.trace.Locations, location)
		fp, _ = c.readWord(record)
	}
	if result := compare(&o.trace, t.top, false); result.call.caller == nil && result.call.older == nil {
		o.trace.End = stack.EndComplete
	}
}

func (o *observation) locate(pc stack.PC) (stack.Location, bool) {
	code, ok := o.space.Lookup(pc.Lookup(), o.time)
	if !ok {
		return stack.Location{PC: pc}, false
	}
	return stack.Location{PC: pc, Module: code.Code.Module(), Bias: code.Bias}, true
}
