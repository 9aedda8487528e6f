package v8

import (
	"bytes"
	"slices"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const rsp, rbp = amd64.RSP, amd64.RBP

// A shape says where the return address is. Callers go by the frame pointer, so how many arguments lie
// above it does not matter.
type shape struct {
	form   form
	reg    unwind.Reg // for inRegister
	offset int32      // for onStack, from the stack pointer
}

type form uint8

const (
	unsure form = iota
	built
	onStack
	inRegister
)

var calleeSaved = amd64.CPU{}.Layout().CalleeSaved

func (s shape) rule(kind stack.Kind) *unwind.Rule {
	rule := unwind.Rule{Via: stack.ViaAnalysis, Lost: calleeSaved &^ unwind.RegSetOf(rbp)}
	switch s.form {
	case onStack:
		rule.CFA, rule.Return = unwind.FromRegister(rsp, int64(s.offset)+word), unwind.FromCFA(-word).Load()
	case inRegister:
		rule.CFA, rule.Return = unwind.FromRegister(rsp, 0), unwind.FromRegister(s.reg, 0)
	case built:
		rule = *amd64.CPU{}.ChainGuess()
		rule.Via = stack.ViaRuntime
	case unsure:
		rule = *amd64.CPU{}.ChainGuess()
	}
	if rule.Kind = kind; s.form == onStack || s.form == inRegister {
		rule.Fallback = func(stack.PC) *unwind.Rule { return amd64.CPU{}.ChainGuess() }
	}
	return &rule
}

// A path is the state on one way forward from a pc, in terms of the state there.
type path struct {
	offset uint64
	regs   [16]shape // what each holds, as where that was at the pc
	// The stack pointer, from where it was at the pc unless it has moved by an unknown amount.
	sp    int32
	moved bool
	// The words that have been written to the stack since.
	written []written
}

type written struct {
	offset int32
	value  shape
}

// shapeAt follows code from an offset until it shows whether its frame is built: it takes the frame
// down, or else it builds one or returns. With tailCalls, a jump elsewhere is like a return.
func shapeAt(code []byte, start, offset uint64, tailCalls bool) shape {
	const maxSteps = 2000
	first := path{offset: offset}
	for reg := range first.regs {
		first.regs[reg] = shape{form: inRegister, reg: unwind.Reg(reg)}
	}
	var inst arch.Inst
	var otherwise shape
	pending, seen, steps := []path{first}, map[uint64]bool{}, 0
	for len(pending) > 0 {
		p := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for ; p.offset < uint64(len(code)) && steps < maxSteps; steps++ {
			rest := code[p.offset:]
			amd64.CPU{}.Decode(rest, start+p.offset, &inst)
			target := inst.Target - start
			leaves := inst.Flow == arch.Jump && (inst.Indirect || target >= uint64(len(code)))
			var found shape
			switch {
			case bytes.HasPrefix(rest, setFP):
				found = p.load(p.sp + word)
			case inst.Flow == arch.Return, leaves && tailCalls && !isSwitch(code[:p.offset]):
				found = p.load(p.sp)
			case inst.Writes().Has(rbp):
				found.form = built
			case inst.Flow == arch.Call: // a few are made with no frame
				otherwise.form, p.offset = built, p.offset+uint64(inst.Len)
				continue
			case leaves, inst.Flow == arch.Stop, inst.Flow == arch.Invalid:
			case inst.Flow == arch.Next:
				p.execute(&inst)
				p.offset += uint64(inst.Len)
				continue
			case inst.Flow == arch.Jump && seen[target]:
			case inst.Flow == arch.Jump:
				seen[target], p.offset = true, target
				continue
			default:
				if next := p.offset + uint64(inst.Len); !seen[target] {
					seen[target], p.offset = true, target
					pending, p.offset = append(pending, p), next
				} else {
					p.offset = next
				}
				continue
			}
			if found.form != unsure {
				return found
			}
			break
		}
	}
	return otherwise
}

var setFP = []byte{0x48, 0x89, 0xe5} // mov %rsp, %rbp

// isSwitch takes the code before a jump, which loads the address of a table into r10 if it is one.
func isSwitch(before []byte) bool {
	const reach = 20
	return bytes.Contains(before[max(0, len(before)-reach):], []byte{0x4c, 0x8d, 0x15})
}

func (p *path) load(offset int32) shape {
	for _, w := range slices.Backward(p.written) {
		if w.offset == offset {
			return w.value
		}
	}
	if p.moved || offset < 0 {
		return shape{}
	}
	return shape{form: onStack, offset: offset}
}

func (p *path) execute(inst *arch.Inst) {
	var temp shape
	set := func(reg unwind.Reg, value shape) {
		switch {
		case reg == rsp:
			p.moved, p.written = true, nil
		case int(reg) < len(p.regs):
			p.regs[reg] = value
		default:
			temp = value
		}
	}
	for _, e := range inst.Effects() {
		source := temp
		if int(e.Src) < len(p.regs) {
			source = p.regs[e.Src]
		} else if e.Src != arch.Temp {
			source = shape{}
		}
		switch {
		case e.Op == arch.Compare, e.Op == arch.Store && e.Dst != rsp:
		case e.Op == arch.Store:
			p.written = append(slices.Clip(p.written), written{p.sp + e.Imm, source})
		case e.Op == arch.Move && e.Dst == rsp && e.Src == rsp:
			p.sp += e.Imm
		case e.Op == arch.Move && e.Imm == 0:
			set(e.Dst, source)
		case e.Op == arch.Load && e.Src == rsp:
			set(e.Dst, p.load(p.sp+e.Imm))
		default:
			set(e.Dst, shape{})
		}
	}
	for reg := range unwind.Reg(len(p.regs)) {
		if inst.Clobbers.Has(reg) {
			set(reg, shape{})
		}
	}
}
