//go:build linux

package bpf

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/capture/perfevent"
	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/capture/ptrace"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// The memory of the target. Each list has its link in its first word.
const (
	base      = 0x20_0000_0000
	shortList = base           // three nodes
	cycle     = base + 0x100   // two nodes
	dangling  = base + 0x200   // two nodes, and then an address that is not mapped
	hugeCount = base + 0x300   // a word
	longList  = base + 0x1000  // of one-word nodes, up to the noise
	noise     = base + 0xa0000 // numbers, and pointers to anywhere about here
	end       = base + 0xb0000 // a page that may not be read
	unmapped  = end + 0x100000
)

func hostileMemory() []byte {
	memory := make([]byte, end-base)
	put := func(addr, value uint64) { binary.LittleEndian.PutUint64(memory[addr-base:], value) }
	random := rand.New(rand.NewPCG(1, 2))
	for addr := uint64(base); addr < end; addr += 8 {
		put(addr, randomValue(random))
	}
	for addr := uint64(longList); addr < noise; addr += 8 {
		put(addr, addr+8)
	}
	for addr, value := range map[uint64]uint64{
		shortList: shortList + 32, shortList + 32: shortList + 64, shortList + 64: 0,
		cycle: cycle + 32, cycle + 32: cycle,
		dangling: dangling + 32, dangling + 32: unmapped,
		hugeCount: 1 << 60, noise - 8: 0,
	} {
		put(addr, value)
	}
	return memory
}

func randomValue(random *rand.Rand) uint64 {
	switch random.IntN(8) {
	case 0:
		return random.Uint64()
	case 1:
		return random.Uint64N(64)
	case 2:
		return end - random.Uint64N(2*plan.MaxCopy)
	}
	return noise + random.Uint64N(end-noise)&^7
}

// A twin runs plans with both executors, on a process whose memory and registers never change.
type twin struct {
	sampler *Sampler
	session *perfevent.Session
	thread  capture.Stopped
	tag     uint32
}

func startTwin(t *testing.T) *twin {
	t.Helper()
	testprog.NeedRoot(t)
	prog := testprog.Compile(t, "gcc", "-O2", testprog.Testdata("record", "still.c"))
	cmd := exec.Command(prog, testprog.WriteFile(t, "memory", string(hostileMemory())), fmt.Sprint(base))
	testprog.Await(t, cmd)
	sampler, err := Load(Options{StackLimit: 4 << 10, Warn: func(err error) { t.Error(err) }})
	if err != nil {
		t.Fatal(err)
	}
	w := &twin{sampler: sampler, thread: capture.Stopped{TID: cmd.Process.Pid}}
	w.session, err = perfevent.Open(sampler, perfevent.Timer(500))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.session.Close() })
	if err := w.session.FollowProcess(w.thread.TID); err != nil {
		t.Fatal(err)
	}
	for range 3 { // it has yet to get from its last word to its loop
		w.inKernel(t, plan.Plan{{}})
	}
	native, err := machine.Find(cpus.Native().Machine(), 8)
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go ptrace.WithHalter(func(h *ptrace.Halter) {
		done <- h.Halt(w.thread.TID, func() { ptrace.ReadRegisters(native, &w.thread) })
	})
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	return w
}

// inKernel returns what the eBPF program makes of a plan.
func (w *twin) inKernel(t *testing.T, steps plan.Plan) (result plan.Result) {
	t.Helper()
	s := w.sampler
	w.tag++
	s.SetPlan(w.thread.TID, steps, w.tag)
	found := false
	for start := time.Now(); !found; {
		if time.Since(start) > time.Minute {
			t.Fatal("the target gives no sample")
		}
		w.session.Wait(time.Millisecond)
		s.Mark()
		s.Drain(func(sample *capture.Sample) {
			if found || sample.PlanTag != w.tag {
				return
			}
			found = true
			result.Anchors = slices.Clone(sample.Snapshot.Anchors)
			for _, region := range s.planned {
				result.Regions = append(result.Regions, unwind.Region{Addr: region.Addr, Data: bytes.Clone(region.Data)})
			}
			record, _, _ := s.ring.record(s.ring.consumed.Load())
			head := (*programSample)(unsafe.Pointer(&record[0]))
			for _, stack := range head.Stacks[:head.StackCount] {
				result.Stacks = append(result.Stacks, plan.Stack{Low: stack.Low, High: stack.High, LeftAt: stack.LeftAt})
			}
		})
	}
	return result
}

// run fails unless both executors agree, and returns their result.
func (w *twin) run(t *testing.T, steps plan.Plan) plan.Result {
	t.Helper()
	got := w.inKernel(t, steps)
	want := steps.Run(&w.thread.Snapshot.Regs, w.thread.ThreadPointer, ptrace.Memory(w.thread.TID))
	sameRegion := func(a, b unwind.Region) bool { return a.Addr == b.Addr && bytes.Equal(a.Data, b.Data) }
	if !slices.EqualFunc(got.Regions, want.Regions, sameRegion) || !slices.Equal(got.Anchors, want.Anchors) || !slices.Equal(got.Stacks, want.Stacks) {
		t.Fatalf("eBPF has %d copies, anchors %x and stacks %x;\nGo has %d copies, anchors %x and stacks %x;\nfor %x",
			len(got.Regions), got.Anchors, got.Stacks, len(want.Regions), want.Anchors, want.Stacks, steps)
	}
	return want
}

func TestBothExecutorsAgree(t *testing.T) {
	w := startTwin(t)
	t.Run("on values", w.testValues)
	t.Run("on copies and limits", w.testCopies)
	t.Run("on random plans", w.testRandomPlans)
}

func (w *twin) testValues(t *testing.T) {
	regs := &w.thread.Snapshot.Regs
	wantValue := func(name string, want uint64, value func(b *plan.Builder) plan.Slot) {
		result := w.run(t, plan.Build(func(b *plan.Builder) { b.Anchor(7, value(b)) }))
		if !slices.Equal(result.Anchors, []unwind.Anchor{{Key: 7, Value: want}}) {
			t.Errorf("%s gives %x, want %#x", name, result.Anchors, want)
		}
	}
	if regs.PC.Addr() == 0 || w.thread.ThreadPointer == 0 {
		t.Fatalf("the halted thread is %+v", w.thread)
	}
	wantValue("the pc", regs.PC.Addr(), (*plan.Builder).PC)
	wantValue("the thread pointer", w.thread.ThreadPointer, (*plan.Builder).ThreadPointer)
	for reg := range unwind.Reg(unwind.NumRegs + 1) {
		want, _ := regs.Get(reg)
		wantValue(fmt.Sprint("register ", reg), want, func(b *plan.Builder) plan.Slot { return b.Register(reg) })
	}
	wantValue("a sum", 1<<64-2, func(b *plan.Builder) plan.Slot { return b.Add(b.Constant(1), -3) })
	wantValue("a difference", 1<<64-3, func(b *plan.Builder) plan.Slot { return b.Subtract(b.Constant(2), b.Constant(5)) })
	wantValue("an element", 100-3*8, func(b *plan.Builder) plan.Slot { return b.Index(b.Constant(100), b.Constant(3), -8) })
	wantValue("a mask", 1<<63|8, func(b *plan.Builder) plan.Slot { return b.Mask(b.Constant(1<<63|15), ^uint64(7)) })
	for addr, want := range map[uint64]uint64{cycle: cycle + 32, hugeCount: 1 << 60, 0: 0, 8: 0, end - 4: 0, end: 0, unmapped: 0, 1<<64 - 4: 0, 0xffffffff81000000: 0} {
		wantValue(fmt.Sprintf("a load from %#x", addr), want, func(b *plan.Builder) plan.Slot { return b.Load(b.Constant(addr), 0) })
	}
	for _, offset := range []int64{0, 3, 5, 6, -1} { // the last two reach out of the copy
		want := binary.LittleEndian.Uint64(hostileMemory()[noise+offset-base:])
		wantValue(fmt.Sprint("a load at ", offset, " in a copy"), want, func(b *plan.Builder) plan.Slot {
			addr := b.Constant(noise)
			b.Copy(addr, 0, 13)
			return b.Load(addr, offset)
		})
	}
	wantValue("an unsigned comparison", 1, func(b *plan.Builder) plan.Slot {
		result := b.Constant(1)
		b.If(plan.Below(b.Constant(1<<63), result), func() { b.Set(result, plan.Zero) })
		return result
	})
}

func (w *twin) testCopies(t *testing.T) {
	list := func(first uint64, size int) plan.Plan {
		return plan.Build(func(b *plan.Builder) { b.List(b.Constant(first), size, 0, nil) })
	}
	// As a runtime would read an array whose length is in memory.
	array := func(start uint64, size int) plan.Plan {
		return plan.Build(func(b *plan.Builder) {
			left, at := b.Load(b.Constant(hugeCount), 0), b.Constant(start)
			b.Block(func(each *plan.Block) {
				b.Copy(at, 0, size)
				b.Set(at, b.Add(at, int64(size)))
				b.Set(left, b.Add(left, -1))
				each.RepeatIf(plan.Below(plan.Zero, left))
			})
		})
	}
	one := func(addr uint64, size uint32) plan.Plan { return plan.Plan{{Op: plan.OpCopy, Value: addr, N: size}} }
	const stepsForANode = 5
	for name, test := range map[string]struct {
		steps  plan.Plan
		copies int
	}{
		"a list":                      {list(shortList, 24), 3},
		"a dangling link":             {list(dangling, 24), 2},
		"a cycle, until no room":      {list(cycle, plan.MaxCopy), plan.MaxCopied / (plan.MaxCopy + plan.CopyHeader)},
		"a cycle of odd sizes":        {list(cycle, 65), plan.MaxCopied / (72 + plan.CopyHeader)},
		"a cycle of worst sizes":      {list(cycle, 377), plan.MaxCopied / (384 + plan.CopyHeader)},
		"a long list, until no steps": {list(longList, 8), (plan.MaxRun - 4 + stepsForANode) / stepsForANode},
		"a huge count":                {array(longList, 256), plan.MaxCopied / (256 + plan.CopyHeader)},
		"a huge count, off the end":   {array(end-1000, 300), 3},
		"a loop that does nothing":    {plan.Join(plan.Plan{{Op: plan.OpJumpIfEqual}}, one(base, 8)), 0},
		"too many steps":              {slices.Repeat(one(base, 8), plan.MaxSteps+1), plan.MaxSteps},
		"a jump past the end":         {append(plan.Plan{{Op: plan.OpJumpIfEqual, N: 1 << 31}}, one(base, 8)...), 0},
		"the last byte":               {one(end-1, 1), 1},
		"a copy across the end":       {plan.Join(one(end-8, 9), one(base, 8)), 1},
		"a copy that is too large":    {plan.Join(one(base, 8), one(base, plan.MaxCopy+1), one(base, 8)), 1},
	} {
		t.Run(name, func(t *testing.T) {
			if got := len(w.run(t, test.steps).Regions); got != test.copies {
				t.Errorf("there are %d copies, want %d", got, test.copies)
			}
		})
	}
	for size, want := range map[uint64]int{0: 0, 1: 1, 99: 99, 100: 100, 1 << 32: 100} {
		got := 0
		for _, region := range w.run(t, plan.Build(func(b *plan.Builder) { b.CopyUpTo(b.Constant(base), 0, b.Constant(size), 100) })).Regions {
			got += len(region.Data)
		}
		if got != want {
			t.Errorf("%d bytes of %d are copied, want %d", got, size, want)
		}
	}
	result := w.run(t, plan.Build(func(b *plan.Builder) {
		const tooMany uint64 = max(plan.MaxStacks, plan.MaxAnchors) + 1
		for i := range tooMany {
			b.Stack(b.Constant(noise+i), b.Constant(end), b.Constant(end-8))
			b.Anchor(unwind.AnchorKey(i), b.Constant(i))
		}
	}))
	if len(result.Stacks) != plan.MaxStacks || len(result.Anchors) != plan.MaxAnchors {
		t.Errorf("there are %d stacks and %d anchors", len(result.Stacks), len(result.Anchors))
	}
}

func (w *twin) testRandomPlans(t *testing.T) {
	const slots, length = 6, 40
	random := rand.New(rand.NewPCG(3, 4))
	slot := func() plan.Slot { return plan.Slot(1 + random.IntN(slots)) }
	copies := 0
	for range 150 {
		var steps plan.Plan
		for i := range plan.Slot(slots) {
			steps = append(steps, plan.Step{Op: plan.OpAdd, A: 1 + i, Value: randomValue(random)})
		}
		for len(steps) < length {
			step := plan.Step{Op: plan.Op(random.IntN(len(encodedOps))), A: slot(), B: slot(), C: slot(), N: random.Uint32N(length), Value: random.Uint64N(48) - 8}
			switch step.Op {
			case plan.OpPC, plan.OpRegister, plan.OpThreadPointer:
				// Beyond these lie pages that are not in memory, which only the Go executor would fetch.
				step.Op = plan.OpLoad
			case plan.OpCopy, plan.OpCopyUpTo:
				step.N = 1 + random.Uint32N(plan.MaxCopy)
			case plan.OpMask:
				step.Value = ^random.Uint64N(256)
			}
			steps = append(steps, step)
		}
		copies += len(w.run(t, steps).Regions)
	}
	if copies < 1000 {
		t.Errorf("the plans made only %d copies", copies)
	}
}

func TestPlansBeyondTheTableAreRefusedWithAWarning(t *testing.T) {
	testprog.NeedRoot(t)
	for name, test := range map[string]struct {
		limit int
		plan  func(pid int) plan.Plan
	}{
		"processes":         {maxPlanned, func(int) plan.Plan { return plan.Plan{{}} }},
		"plans that differ": {maxPlans, func(pid int) plan.Plan { return plan.Plan{{Value: uint64(pid)}} }},
	} {
		warnings := 0
		s, err := Load(Options{StackLimit: os.Getpagesize(), Warn: func(error) { warnings++ }})
		if err != nil {
			t.Fatal(err)
		}
		for pid := 1; pid <= test.limit+1; pid++ { // no counter is opened, so nothing is sampled
			s.SetPlan(pid, test.plan(pid), 1)
		}
		s.SetPlan(1, nil, 1)
		s.SetPlan(test.limit+1, test.plan(test.limit+1), 1)
		var assignment programAssignment
		if err := s.plans.assignments.Lookup(uint32(test.limit+1), &assignment); err != nil || warnings != 1 {
			t.Errorf("%s: there were %d warnings, and the room that came free gives %v", name, warnings, err)
		}
		s.Close()
	}
}

func TestLimitsAreThoseOfPackagePlan(t *testing.T) {
	got := []programPlanLimit{
		programPlanLimitNUM_SLOTS, programPlanLimitMAX_STEPS, programPlanLimitMAX_RUN,
		programPlanLimitMAX_COPY, programPlanLimitMAX_COPIED, programPlanLimitCOPY_HEADER,
	}
	if want := []programPlanLimit{plan.NumSlots, plan.MaxSteps, plan.MaxRun, plan.MaxCopy, plan.MaxCopied, plan.CopyHeader}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
