package hotspot

import (
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

// A source says how to get a value from a frame. The zero source is none.
type source struct {
	found, load bool
	reg         unwind.Reg
	offset      int32
}

func (s source) recipe() unwind.Recipe {
	recipe := unwind.FromRegister(s.reg, int64(s.offset))
	if s.load {
		return recipe.Load()
	}
	return recipe
}

func (s source) read(frame *unwind.Cursor) (uint64, bool) {
	value, ok := frame.Reg(s.reg)
	if value += uint64(s.offset); ok && s.load {
		return frame.Word(value)
	}
	return value, ok
}

// A shape is the part of a state that a walk uses. The zero shape has no rule.
type shape struct {
	sp, pc, fp source // of the caller
	method     source
	// local says that the caller is the same interpreted frame.
	local bool
}

// addressOf prefers the registers that a callee gives back.
func (s *state) addressOf(v value) source {
	for _, reg := range [...]unwind.Reg{amd64.RSP, amd64.RBP, amd64.R13, amd64.RBX} {
		if s.regs[reg].base == v.base {
			return source{found: true, reg: reg, offset: v.offset - s.regs[reg].offset}
		}
	}
	for reg, holds := range s.regs {
		if holds.base == v.base {
			return source{found: true, reg: unwind.Reg(reg), offset: v.offset - holds.offset}
		}
	}
	return source{}
}

// find prefers the stack, which is still there during a call.
func (s *state) find(b base) source {
	for _, sl := range s.slots {
		if sl.holds != (value{base: b}) || !sl.addr.onStack() {
			continue
		}
		// Where paths join, the frame pointer is right even if they pushed different amounts.
		if fp := s.regs[amd64.RBP]; fp.base == sl.addr.base && fp.base != callerSP {
			return source{found: true, load: true, reg: amd64.RBP, offset: sl.addr.offset - fp.offset}
		}
		if at := s.addressOf(sl.addr); at.found {
			at.load = true
			return at
		}
	}
	return s.addressOf(value{base: b})
}

func above(slot source) source {
	return source{found: true, reg: slot.reg, offset: slot.offset + wordSize}
}

func (s *state) shape() shape {
	if pc := s.find(localPC); pc.load {
		return shape{sp: above(pc), pc: pc, fp: source{found: true, reg: amd64.RBP}, local: true}
	}
	sh := shape{sp: s.addressOf(value{base: callerSP}), pc: s.find(callerPC), fp: s.find(callerFP), method: s.find(currentMethod)}
	if !sh.sp.found || sh.sp.reg != amd64.RSP && sh.sp.reg != amd64.RBP {
		sh.sp = s.find(callerSP)
	}
	if !sh.sp.found || !sh.pc.found {
		return shape{method: sh.method}
	}
	return sh
}

type ruleKey struct {
	shape
	kind stack.Kind
	via  stack.Via
}

var (
	calleeSaved = amd64.CPU{}.Layout().CalleeSaved
	notACall    = &unwind.Rule{NoCall: true}
)

// rule returns the one rule for a shape, which must not be changed.
func (r *reader) rule(sh shape, kind stack.Kind, via stack.Via) *unwind.Rule {
	key := ruleKey{sh, kind, via}
	if r.rules[key] == nil {
		r.rules[key] = sh.rule(kind, via)
	}
	return r.rules[key]
}

func (sh *shape) rule(kind stack.Kind, via stack.Via) *unwind.Rule {
	if !sh.pc.found {
		return &unwind.Rule{Kind: kind, End: stack.EndNoRule}
	}
	// The walker's fast step needs slots to be given from the CFA.
	recipe := func(s source) unwind.Recipe {
		if s.load && !sh.sp.load && s.reg == sh.sp.reg {
			return unwind.FromCFA(int64(s.offset - sh.sp.offset)).Load()
		}
		return s.recipe()
	}
	rule := &unwind.Rule{Kind: kind, Via: via, CFA: sh.sp.recipe(), Return: recipe(sh.pc), Lost: calleeSaved}
	switch {
	case sh.fp == source{found: true, reg: amd64.RBP}:
		rule.Lost &^= unwind.RegSetOf(amd64.RBP)
	case sh.fp.found:
		rule.Saved = []unwind.Saved{{Reg: amd64.RBP, Recipe: recipe(sh.fp)}}
	}
	// While the return address is in a register, nothing of the frame need be on the stack.
	rule.SwitchesStack = !sh.pc.load
	return rule
}
