package plan_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/capture/plan"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const base = 1 << 20

// words is memory from base on. It counts its reads.
type words struct {
	values []uint64
	reads  int
}

func (w *words) ReadAt(p []byte, addr int64) (int, error) {
	w.reads++
	data, _ := binary.Append(nil, binary.LittleEndian, w.values)
	return bytes.NewReader(data).ReadAt(p, addr-base)
}

func run(p plan.Plan, memory ...uint64) plan.Result {
	return p.Run(&unwind.Registers{}, 0, &words{values: memory})
}

func wantAnchors(t *testing.T, result plan.Result, want ...uint64) {
	t.Helper()
	var got []uint64
	for _, anchor := range result.Anchors {
		got = append(got, anchor.Value)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the anchors are %v, want %v", got, want)
	}
}

func TestEachConditionInEachStatement(t *testing.T) {
	type compare func(a, b plan.Slot) plan.Condition
	not := func(c compare) compare { return func(a, b plan.Slot) plan.Condition { return plan.Not(c(a, b)) } }
	for name, test := range map[string]struct {
		compare compare
		holds   [3]bool // for 1, 2 and 3 against 2
	}{
		"equal":         {plan.Equal, [3]bool{false, true, false}},
		"below":         {plan.Below, [3]bool{true, false, false}},
		"not equal":     {not(plan.Equal), [3]bool{true, false, true}},
		"not below":     {not(plan.Below), [3]bool{false, true, true}},
		"not not below": {not(not(plan.Below)), [3]bool{true, false, false}},
	} {
		t.Run(name, func(t *testing.T) {
			for i, holds := range test.holds {
				const inIf, notLeft, repeated, after = 1, 2, 3, 4
				result := run(plan.Build(func(b *plan.Builder) {
					condition := test.compare(b.Constant(uint64(1+i)), b.Constant(2))
					mark := func(value uint64) { b.Anchor(0, b.Constant(value)) }
					b.If(condition, func() { mark(inIf) })
					b.Block(func(block *plan.Block) {
						block.LeaveIf(condition)
						mark(notLeft)
					})
					rounds := b.Constant(0)
					b.Block(func(block *plan.Block) {
						b.If(plan.Below(plan.Zero, rounds), func() {
							mark(repeated)
							block.LeaveIf(plan.Equal(plan.Zero, plan.Zero))
						})
						b.Set(rounds, b.Add(rounds, 1))
						block.RepeatIf(condition)
					})
					mark(after)
				}))
				if holds {
					wantAnchors(t, result, inIf, repeated, after)
				} else {
					wantAnchors(t, result, notLeft, after)
				}
			}
		})
	}
}

func TestListVisitsEachNodeAndReadsTheirPageOnce(t *testing.T) {
	memory := &words{values: []uint64{10, base + 32, 30, 0, 20, base + 16}}
	result := plan.Build(func(b *plan.Builder) {
		first := b.Constant(base)
		b.List(first, 16, 8, func(node plan.Slot) { b.Anchor(0, b.Load(node, 0)) })
		b.Anchor(0, first)
	}).Run(&unwind.Registers{}, 0, memory)
	wantAnchors(t, result, 10, 20, 30, base)
	if len(result.Regions) != 3 || result.Regions[1].Addr != base+32 || memory.reads != 1 {
		t.Errorf("%d reads gave %v", memory.reads, result.Regions)
	}
}

func TestJoinedPlansKeepTheirJumps(t *testing.T) {
	countTo := func(limit uint64) plan.Plan {
		return plan.Build(func(b *plan.Builder) {
			count := b.Constant(0)
			b.Block(func(loop *plan.Block) {
				b.Set(count, b.Add(count, 1))
				loop.LeaveIf(plan.Equal(count, b.Constant(limit)))
				loop.RepeatIf(plan.Equal(plan.Zero, plan.Zero))
			})
			b.Anchor(0, count)
		})
	}
	second := countTo(5)
	wantAnchors(t, run(plan.Join(countTo(3), nil, second)), 3, 5)
	wantAnchors(t, run(second), 5)
}

func TestBlockGivesBackItsSlots(t *testing.T) {
	wantAnchors(t, run(plan.Build(func(b *plan.Builder) {
		kept := b.Constant(9)
		for range 2 * plan.NumSlots {
			b.Block(func(*plan.Block) { b.Constant(1) })
		}
		b.Anchor(0, kept)
	})), 9)
}

func TestBuilderRefusesWhatIsPastALimit(t *testing.T) {
	times := func(step func(b *plan.Builder)) func(*plan.Builder, int) {
		return func(b *plan.Builder, count int) {
			for range count {
				step(b)
			}
		}
	}
	for name, test := range map[string]struct {
		limit int
		write func(b *plan.Builder, count int)
	}{
		"steps":  {plan.MaxSteps, times(func(b *plan.Builder) { b.Copy(plan.Zero, 0, 1) })},
		"values": {plan.NumSlots - 1, times(func(b *plan.Builder) { b.Constant(1) })},
		"a copy": {plan.MaxCopy, func(b *plan.Builder, size int) { b.Copy(plan.Zero, 0, size) }},
	} {
		panics := func(count int) (panicked bool) {
			defer func() { panicked = recover() != nil }()
			plan.Build(func(b *plan.Builder) { test.write(b, count) })
			return false
		}
		if panics(test.limit) || !panics(test.limit+1) {
			t.Errorf("the limit on %s is not %d", name, test.limit)
		}
	}
}

func TestCycleEndsAtEitherLimit(t *testing.T) {
	memory := make([]uint64, plan.MaxCopy/8)
	memory[0] = base
	copies := func(size int) int {
		return len(run(plan.Build(func(b *plan.Builder) { b.List(b.Constant(base), size, 0, nil) }), memory...).Regions)
	}
	if got, want := copies(plan.MaxCopy), plan.MaxCopied/(plan.MaxCopy+plan.CopyHeader); got != want {
		t.Errorf("there are %d large copies, want %d", got, want)
	}
	if got := copies(8); got < plan.MaxRun/8 || got > plan.MaxRun/4 {
		t.Errorf("there are %d small copies in %d steps", got, plan.MaxRun)
	}
}
