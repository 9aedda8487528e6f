package unwind_test

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// In the test program each address has a rule of its own.
const (
	inRoot = 0x10000 + 0x10*(iota+1)
	inSmall
	inChained
	inSavesRBX
	inNeedsRBX
	inLosesRBP
	inPoppedRBP
	inRedZoneRBP
	inLiar
	inUndescribed
	inSignalFrame
	inFrameless
	inNeedsRAX
	afterNoCall
)

const stackStart = 0x7000_0000

type ruleMap map[uint64]*unwind.Rule

func (m ruleMap) Rule(pc stack.PC) *unwind.Rule {
	if rule := m[pc.Addr()]; rule != nil {
		return rule
	}
	return &unwind.Rule{End: stack.EndNoRule}
}

func frameAt(base unwind.Reg, size int64, saved ...unwind.Saved) *unwind.Rule {
	return &unwind.Rule{Via: stack.ViaTable, CFA: unwind.FromRegister(base, size), Return: unwind.FromCFA(-8).Load(), Saved: saved}
}

func testProgram() unwind.Space {
	slot := unwind.FromCFA(-16).Load()
	losesRBP, liar := frameAt(amd64.RSP, 8), frameAt(amd64.RSP, 8)
	losesRBP.Lost = unwind.RegSetOf(amd64.RBP)
	secondOpinion := frameAt(amd64.RSP, 16)
	secondOpinion.Via = stack.ViaAnalysis
	liar.Fallback = func(stack.PC) *unwind.Rule { return secondOpinion }
	rules := ruleMap{
		inRoot:        {End: stack.EndComplete},
		inSmall:       frameAt(amd64.RSP, 8),
		inChained:     frameAt(amd64.RBP, 16, unwind.Saved{Reg: amd64.RBP, Recipe: slot}),
		inSavesRBX:    frameAt(amd64.RSP, 16, unwind.Saved{Reg: amd64.RBX, Recipe: slot}),
		inNeedsRBX:    frameAt(amd64.RBX, 8),
		inNeedsRAX:    frameAt(amd64.RAX, 8),
		inLosesRBP:    losesRBP,
		inPoppedRBP:   frameAt(amd64.RSP, 8, unwind.Saved{Reg: amd64.RBP, Recipe: slot, Popped: true}),
		inRedZoneRBP:  frameAt(amd64.RSP, 8, unwind.Saved{Reg: amd64.RBP, Recipe: slot}),
		inLiar:        liar,
		inUndescribed: amd64.CPU{}.ChainGuess(),
		inSignalFrame: {
			Via: stack.ViaRuntime, Planted: true, Interrupted: true, SwitchesStack: true,
			CFA: unwind.FromRegister(amd64.RSP, 0).Load(), Return: unwind.FromRegister(amd64.RSP, 8).Load(),
		},
		inFrameless: {Via: stack.ViaTable, CFA: unwind.FromRegister(amd64.RSP, 0), Return: unwind.FromRegister(amd64.RBX, 0)},
		afterNoCall: {NoCall: true},
	}
	var space codemap.Map[*unwind.Code]
	space.Add(codemap.Range[*unwind.Code]{Start: 0x10000, End: 0x20000, Code: unwind.NewCode(&stack.Module{}, rules)}, 0)
	return &space
}

func word(i uint64) uint64 { return stackStart + 8*i }

func snapshotOf(pc, rbp, rbx uint64, words ...uint64) *unwind.Snapshot {
	data, _ := binary.Append(nil, binary.LittleEndian, words)
	s := &unwind.Snapshot{Regions: []unwind.Region{{Addr: stackStart, Data: data}}}
	s.Regs.PC = stack.ExactPC(pc)
	s.Regs.Set(amd64.RSP, stackStart)
	s.Regs.Set(amd64.RBP, rbp)
	s.Regs.Set(amd64.RBX, rbx)
	s.Regs.Set(amd64.RAX, rbx)
	return s
}

func describe(trace *stack.Trace) string {
	names := strings.Fields("root small chained savesRBX needsRBX losesRBP poppedRBP redZoneRBP liar undescribed signal frameless needsRAX")
	var out strings.Builder
	for _, l := range trace.Locations {
		name := "?"
		if l.Module != nil {
			name = names[(l.PC.Addr()-inRoot)/0x10]
		}
		if !l.PC.IsReturn() {
			name += "!"
		}
		if l.Via != stack.ViaTable && l.Via != stack.ViaRegisters {
			name = fmt.Sprintf("(%v) %s", l.Via, name)
		}
		out.WriteString(name + " ")
	}
	return out.String() + "= " + trace.End.String()
}

func TestWalk(t *testing.T) {
	ended := snapshotOf(inSmall, 0, 0, inSmall)
	ended.StackTop = word(1)
	endingAt := func(bottom uint64, s *unwind.Snapshot) *unwind.Snapshot {
		s.Bottom = bottom
		return s
	}
	walker, space := unwind.NewWalker(amd64.CPU{}.Layout()), testProgram()
	for _, test := range []struct {
		name     string
		snapshot *unwind.Snapshot
		want     string // "!" marks an exact pc
	}{
		{"plain frames", snapshotOf(inSmall, word(2), 0, inChained, 99, 0, inRoot), "small! chained root = complete"},
		{"a register that a fast step drops", snapshotOf(inSavesRBX, 0, 1, word(3), inNeedsRBX, inSmall, inRoot), "savesRBX! needsRBX root = complete"},
		{"a scratch register that a helper spares", snapshotOf(inSmall, 0, word(2), inNeedsRAX, 0, inRoot), "small! needsRAX root = complete"},
		{"a scratch register further out", snapshotOf(inSmall, 0, word(2), inSmall, inNeedsRAX, inRoot), "small! small needsRAX = no-rule"},
		{"a stale register", snapshotOf(inLosesRBP, word(1), 0, inChained, 0, inRoot), "losesRBP! chained = no-rule"},
		{"a popped register", snapshotOf(inPoppedRBP, word(1), 0, inChained, 0, inRoot), "poppedRBP! chained root = complete"},
		{"an uncopied red zone", snapshotOf(inRedZoneRBP, word(1), 0, inChained, 0, inRoot), "redZoneRBP! chained = no-rule"},
		{"a zero word", snapshotOf(inSmall, 0, 0, 0, inRoot), "small! = bad-address"},
		{"a word outside code", snapshotOf(inSmall, 0, 0, 0x4141414141414141, inRoot), "small! = bad-address"},
		{"a word after no call", snapshotOf(inSmall, 0, 0, afterNoCall, inRoot), "small! = bad-address"},
		{"a wrong table", snapshotOf(inLiar, 0, 0, afterNoCall, inRoot), "liar! (analysis) root = complete"},
		{"a short copy", snapshotOf(inSmall, 0, 0, inSmall), "small! small = memory-missing"},
		{"the end of the stack", ended, "small! small = bad-address"},
		{"a bottom frame", endingAt(word(2), snapshotOf(inSmall, 0, 0, inSmall, inSmall, inRoot)), "small! small = complete"},
		{"a step over the bottom", endingAt(word(1), snapshotOf(inSavesRBX, 0, 0, 0, inRoot)), "savesRBX! = bad-address"},
		{"a guess at the bottom", endingAt(word(2), snapshotOf(inUndescribed, word(0), 0, 0, inRoot)), "undescribed! = no-rule"},
		{"a wild frame pointer", snapshotOf(inChained, 0x4141414141414141, 0, 0), "chained! = bad-address"},
		{"a chain that loops", snapshotOf(inChained, word(0), 0, word(0), inChained), "chained! chained = bad-address"},
		{"a guess", snapshotOf(inUndescribed, word(0), 0, 0, inRoot), "undescribed! (guess) root = complete"},
		{"a guess that fails", snapshotOf(inUndescribed, 1, 0, 0, inRoot), "undescribed! = no-rule"},
		{"a call through null", snapshotOf(0, 0, 0, inRoot), "?! (analysis) root = complete"},
		{"unknown code", snapshotOf(0x90000, 0, 0, inRoot), "?! (guess) root = complete"},
		{"a signal", snapshotOf(inSmall, 0, 0, inSignalFrame, word(3), inSmall, inRoot), "small! signal! (runtime) small! root = complete"},
		{"a return address in a register", snapshotOf(inFrameless, 0, inSmall, inRoot), "frameless! small root = complete"},
		{"a register that returns to itself", snapshotOf(inFrameless, 0, inFrameless, 0), "frameless! frameless = bad-address"},
	} {
		var trace stack.Trace
		walker.Walk(space, test.snapshot, &trace)
		if describe(&trace) != test.want {
			t.Errorf("%s: got %q, want %q", test.name, describe(&trace), test.want)
		}
	}
}

func TestCachedRuleIsNotUsedForOtherCodeAtItsAddress(t *testing.T) {
	var space codemap.Map[*unwind.Code]
	for time, size := range []int64{8, 16} {
		rules := ruleMap{inRoot: {End: stack.EndComplete}, inSmall: frameAt(amd64.RSP, size), inChained: frameAt(amd64.RSP, 8)}
		space.Add(codemap.Range[*unwind.Code]{Start: 0x10000, End: 0x20000, Code: unwind.NewCode(&stack.Module{}, rules)}, uint64(time))
	}
	walker, snapshot := unwind.NewWalker(amd64.CPU{}.Layout()), snapshotOf(inSmall, 0, 0, inChained, inRoot)
	wants := []string{"small! chained root = complete", "small! root = complete"}
	for _, time := range []uint64{0, 1, 0, 1} {
		var trace stack.Trace
		snapshot.Time = time
		walker.Walk(&space, snapshot, &trace)
		if got := describe(&trace); got != wants[time] {
			t.Errorf("at time %d: got %s, want %s", time, got, wants[time])
		}
	}
}

func TestSignalFramesThatLoopEnd(t *testing.T) {
	var trace stack.Trace
	unwind.NewWalker(amd64.CPU{}.Layout()).Walk(testProgram(), snapshotOf(inSignalFrame, 0, 0, word(0), inSignalFrame), &trace)
	if trace.End != stack.EndBadAddress {
		t.Errorf("the walk ended as %v after %d frames", trace.End, len(trace.Locations))
	}
}

func deepSnapshot(depth int) *unwind.Snapshot {
	var words []uint64
	for range depth - 2 {
		words = append(words, 0, inSavesRBX)
	}
	return snapshotOf(inSavesRBX, 0, 0, append(words, 0, inRoot)...)
}

func TestDepthIsBounded(t *testing.T) {
	walker, space := unwind.NewWalker(amd64.CPU{}.Layout()), testProgram()
	var trace stack.Trace
	for depth, want := range map[int]stack.End{unwind.MaxFrames: stack.EndComplete, unwind.MaxFrames + 1: stack.EndDepthLimit} {
		walker.Walk(space, deepSnapshot(depth), &trace)
		if trace.End != want || len(trace.Locations) != unwind.MaxFrames {
			t.Errorf("%d frames gave %d and %v", depth, len(trace.Locations), trace.End)
		}
	}
}

func TestWarmWalkAllocatesNothing(t *testing.T) {
	walker, space := unwind.NewWalker(amd64.CPU{}.Layout()), testProgram()
	snapshots := []*unwind.Snapshot{
		deepSnapshot(100),
		snapshotOf(inSavesRBX, 0, 1, word(3), inNeedsRBX, inSmall, inRoot),
		snapshotOf(inSmall, 0, 0, inSignalFrame, word(3), inSmall, inRoot),
	}
	var trace stack.Trace
	if n := testing.AllocsPerRun(10, func() {
		for _, snapshot := range snapshots {
			walker.Walk(space, snapshot, &trace)
		}
	}); n != 0 {
		t.Errorf("a walk allocates %v times", n)
	}
}

func FuzzWalk(f *testing.F) {
	f.Add(uint64(inChained), word(0), uint64(0), deepSnapshot(5).Regions[0].Data)
	f.Add(uint64(inSignalFrame), uint64(0), uint64(inSmall), snapshotOf(0, 0, 0, word(0), inFrameless).Regions[0].Data)
	walker, space := unwind.NewWalker(amd64.CPU{}.Layout()), testProgram()
	f.Fuzz(func(t *testing.T, pc, rbp, rbx uint64, memory []byte) {
		snapshot := snapshotOf(pc, rbp, rbx)
		snapshot.Regions[0].Data = memory
		var trace stack.Trace
		walker.Walk(space, snapshot, &trace)
		for _, l := range trace.Locations {
			if l.PC.IsReturn() && (l.Module == nil || l.PC.Addr() == afterNoCall) {
				t.Errorf("%#x is no return address", l.PC.Addr())
			}
		}
		if trace.End == 0 {
			t.Error("the walk has no end reason")
		}
	})
}

func TestForgetRuntimesFreesTheirReaders(t *testing.T) {
	walker, nativeRule := unwind.NewWalker(amd64.CPU{}.Layout()), &unwind.Rule{End: stack.EndComplete}
	walk := func(code *unwind.Code) stack.End {
		var space codemap.Map[*unwind.Code]
		var trace stack.Trace
		space.Add(codemap.Range[*unwind.Code]{Start: 0x10000, End: 0x20000, Code: code}, 0)
		walker.Walk(&space, snapshotOf(inRoot, 0, 0), &trace)
		return trace.End
	}
	reader := new([64]byte)
	held := weak.Make(reader)
	walk(unwind.NewCode(&stack.Module{}, ruleMap{inRoot: {End: stack.EndComplete, Identify: func(*unwind.Cursor, *stack.Location) { reader[0]++ }}}))
	nativeRules := ruleMap{inRoot: nativeRule}
	native := unwind.NewCode(&stack.Module{}, nativeRules)
	walk(native)
	clear(nativeRules) // so that only the cache has it
	runtime.GC()
	if held.Value() == nil {
		t.Fatal("the cache does not hold the reader, so the test shows nothing")
	}
	walker.ForgetRuntimes()
	runtime.GC()
	if held.Value() != nil || walk(native) != stack.EndComplete {
		t.Errorf("the reader is at %p, and the native walk ends as %v", held.Value(), walk(native))
	}
}
