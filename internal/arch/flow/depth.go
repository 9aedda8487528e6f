package flow

import (
	"math"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
)

// A Depth says how much of a frame there is at one pc.
type Depth struct {
	// Bytes lie between the stack pointer and the caller's.
	Bytes int32
	// Unsaved says that the frame's record is yet to be written.
	Unsaved bool
}

// A descent is one path from the pc, with offsets from the stack pointer that it had there.
type descent struct {
	addr         uint64
	sp           int32
	highestStore int32
}

// DepthAhead follows code from addr to the nearest return, or call at which the frame has a known
// size. That takes a few instructions where [Generated.Sweep] takes all, and it reports false if it finds none.
// sizeAt is given the return address of each call.
func (g *Generated) DepthAhead(code arch.Bytes, addr uint64, sizeAt func(uint64) (size int32, ok bool)) (Depth, bool) {
	const maxSteps = 200
	paths := []descent{{addr: addr, highestStore: math.MinInt32}}
	targets := []uint64{addr}
	var inst arch.Inst
	for steps := 0; len(paths) > 0 && steps < maxSteps; steps++ {
		p := paths[len(paths)-1]
		paths = paths[:len(paths)-1]
		if p.addr-code.Start >= uint64(len(code.Data)) {
			continue
		}
		g.cpu.Decode(code.Data[p.addr-code.Start:], p.addr, &inst)
		if !g.descend(&p, &inst) {
			continue
		}
		switch inst.Flow {
		case arch.Return:
			return g.depthBelow(p, 0), true
		case arch.Call: // another need not return
			if size, ok := sizeAt(p.addr); ok {
				return g.depthBelow(p, size), true
			}
			continue
		case arch.Stop, arch.Invalid:
			continue
		default:
		}
		if inst.Flow != arch.Next && !inst.Indirect && !slices.Contains(targets, inst.Target) {
			targets = append(targets, inst.Target)
			paths = append(paths, descent{inst.Target, p.sp, p.highestStore})
		}
		if inst.Flow != arch.Jump {
			paths = append(paths, p)
		}
	}
	return Depth{}, false
}

// descend moves a path past an instruction. It reports false if that loses track of the stack pointer.
func (g *Generated) descend(p *descent, inst *arch.Inst) bool {
	sp := g.machine.sp
	p.addr += uint64(inst.Len)
	for _, e := range inst.Effects() {
		switch {
		case e.Dst != sp, e.Op == arch.Compare:
		case e.Op == arch.Store:
			p.highestStore = max(p.highestStore, p.sp+e.Imm)
		case e.Op == arch.Move && e.Src == sp:
			p.sp += e.Imm
		default:
			return false
		}
	}
	return !inst.Clobbers.Has(sp)
}

// depthBelow takes a path that has come to where the frame has a size.
func (g *Generated) depthBelow(p descent, size int32) Depth {
	bytes := p.sp + size
	return Depth{Bytes: bytes, Unsaved: p.highestStore >= bytes-2*g.machine.word}
}
