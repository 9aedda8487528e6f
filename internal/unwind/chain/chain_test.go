package chain_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/internal/unwind/chain"
	"github.com/truestack-dev/truestack/stack"
)

const framed, frameless, managed, noCall, root, unmapped = 0x110, 0x120, 0x130, 0x140, 0x150, 0x900

type rules map[uint64]*unwind.Rule

func (r rules) Rule(pc stack.PC) *unwind.Rule { return r[pc.Addr()] }

func load(space *codemap.Map[*unwind.Code], r rules, time uint64) {
	space.Add(codemap.Range[*unwind.Code]{Start: 0x100, End: 0x200, Code: unwind.NewCode(&stack.Module{}, r)}, time)
}

func TestCheck(t *testing.T) {
	cpu := amd64.CPU{}.Layout()
	bySP := unwind.FromRegister(cpu.SP, 48)
	var space codemap.Map[*unwind.Code]
	load(&space, rules{
		framed:    {Via: stack.ViaTable, CFA: unwind.FromRegister(cpu.FP, 16)},
		frameless: {Via: stack.ViaTable, CFA: bySP},
		managed:   {Via: stack.ViaTable, CFA: bySP, LinksFrames: true},
		noCall:    {NoCall: true},
		root:      {End: stack.EndComplete},
	}, 0)
	const reloaded = 10
	load(&space, rules{framed: {Via: stack.ViaTable, CFA: bySP}, root: {End: stack.EndComplete}}, reloaded)

	checker := chain.NewChecker(cpu, unwind.NewWalker(cpu))
	var trace stack.Trace
	for _, c := range []struct {
		addrs []uint64
		cut   bool
		time  uint64
		want  string
	}{
		{[]uint64{framed, managed, root, framed}, true, 0, "110 registers, 130 frame-pointer, 150 frame-pointer, complete"},
		{[]uint64{frameless, framed, root}, true, 0, "120 registers, 110 guess, 150 frame-pointer, complete"},
		{[]uint64{unmapped, framed}, false, 0, "900 registers, 110 guess, unknown"},
		{[]uint64{framed, noCall, root}, true, 0, "110 registers, unknown"},
		{[]uint64{framed, unmapped, root}, false, 0, "110 registers, unknown"},
		{[]uint64{framed, framed}, true, 0, "110 registers, 110 frame-pointer, depth-limit"},
		{[]uint64{0, framed}, true, 0, "unknown"},
		{[]uint64{framed, root}, false, reloaded, "110 registers, 150 guess, complete"},
	} {
		checker.Check(&space, c.time, c.addrs, c.cut, &trace)
		var got strings.Builder
		for _, l := range trace.Locations {
			fmt.Fprintf(&got, "%x %v, ", l.PC.Addr(), l.Via)
		}
		got.WriteString(trace.End.String())
		if got.String() != c.want {
			t.Errorf("%x gives %s, want %s", c.addrs, &got, c.want)
		}
	}
}
