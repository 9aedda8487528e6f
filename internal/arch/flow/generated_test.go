package flow_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/arch/arm64"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/unwind"
)

// A machine is a CPU with the means to write and read its listings.
type machine struct {
	cpu       arch.CPU
	assembler string
	name      func(unwind.Reg) string
}

var (
	onAMD64 = machine{amd64.CPU{}, "as", func(reg unwind.Reg) string { return registerNames[reg] }}
	onARM64 = machine{arm64.CPU{}, "aarch64-linux-gnu-as", func(reg unwind.Reg) string {
		if reg == arm64.SP {
			return "sp"
		}
		return fmt.Sprint("x", reg)
	}}
)

func (m machine) spellPlace(p flow.Place) string {
	const reach = 128
	for offset := int32(-reach); offset <= reach; offset += 8 {
		plus := strings.TrimPrefix(fmt.Sprintf("%+d", offset), "+0")
		if p == flow.AtCallerSP(offset) {
			return "[cfa" + plus + "]"
		}
		for reg := range unwind.Reg(unwind.NumRegs) {
			switch p {
			case flow.In(reg, offset):
				return m.name(reg) + plus
			case flow.At(reg, offset):
				return "[" + m.name(reg) + plus + "]"
			}
		}
	}
	return "lost"
}

// spell gives the caller's stack pointer, pc and frame pointer, and then any subject.
func (m machine) spell(f flow.Frame) string {
	if !f.Found() {
		return "none"
	}
	words := []string{m.spellPlace(f.SP), m.spellPlace(f.PC), m.spellPlace(f.FP)}
	if f.Subject.Found() {
		words = append(words, m.spellPlace(f.Subject))
	}
	if f.Local {
		words = append(words, "local")
	}
	return strings.Join(words, " ")
}

// An analysis gives the frames of some code.
type analysis func(g *flow.Generated, text arch.Bytes) func(addr uint64) flow.Frame

// sweepFrom knows the frame at the first instruction, and no other.
func sweepFrom(entry func(*flow.Generated) flow.Frame) analysis {
	return func(g *flow.Generated, text arch.Bytes) func(uint64) flow.Frame {
		return g.Sweep(flow.Routine{
			Code:        text,
			Entries:     map[uint64]*flow.Known{text.Start: g.Known(entry(g))},
			Otherwise:   func(uint64) *flow.Known { return g.Known() },
			CallsItself: true,
		}).At
	}
}

var (
	called = sweepFrom(func(g *flow.Generated) flow.Frame { return g.Called })
	linked = sweepFrom(func(g *flow.Generated) flow.Frame { return g.Linked })
)

func entered(frame flow.Frame) analysis {
	return sweepFrom(func(*flow.Generated) flow.Frame { return frame })
}

func ahead(g *flow.Generated, text arch.Bytes) func(uint64) flow.Frame {
	return func(addr uint64) flow.Frame { return g.Ahead(text, addr, func(uint64) bool { return true }) }
}

// depthAhead takes every call for one in a frame of 32 bytes, and gives the stack pointer from the caller's.
func depthAhead(g *flow.Generated, text arch.Bytes) func(uint64) flow.Frame {
	return func(addr uint64) flow.Frame {
		depth, ok := g.DepthAhead(text, addr, func(uint64) (int32, bool) { return 32, true })
		if !ok || depth.Unsaved {
			return flow.NoFrame
		}
		return flow.Frame{SP: flow.AtCallerSP(-depth.Bytes), PC: flow.AtCallerSP(0)}
	}
}

var generatedListings = []struct {
	name string
	machine
	analysis
	listing string
}{
	{"the depth of a frame from the call or return ahead", onAMD64, depthAhead, `
		sub $24,%rsp          # none
		mov %rbp,16(%rsp)     # none
		push %rax             # [cfa-32] [cfa] lost
		pop %rax              # [cfa-40] [cfa] lost
		jne 1f                # [cfa-32] [cfa] lost
		jmp *%rax             # none
		1: call *%rax         # [cfa-32] [cfa] lost
		mov %rbp,%rsp         # none
		add $16,%rsp          # [cfa-32] [cfa] lost
		pop %rbp              # [cfa-16] [cfa] lost
		ret                   # [cfa-8] [cfa] lost
		2: jmp 2b             # none`},
	{"the depth of a frame from the call or return ahead", onARM64, depthAhead, `
		sub sp,sp,#32         # none
		stp x29,x30,[sp,#16]  # none
		blr x8                # [cfa-32] [cfa] lost
		ldp x29,x30,[sp,#16]  # [cfa-32] [cfa] lost
		add sp,sp,#32         # [cfa-32] [cfa] lost
		ret                   # [cfa] [cfa] lost`},
	{"a compiled method with an early return", onAMD64, called, `
		mov %eax,-0x14000(%rsp)
		push %rbp             # rsp+8 [cfa-8] rbp
		sub $16,%rsp          # rsp+16 [cfa-8] [cfa-16]
		mov %rsi,%rbp
		jne 1f                # rsp+32 [cfa-8] [cfa-16]
		add $16,%rsp
		pop %rbp              # rsp+16 [cfa-8] [cfa-16]
		ret                   # rsp+8 [cfa-8] rbp
		nop                   # none
		1: call *%rax         # rsp+32 [cfa-8] [cfa-16]
		hlt                   # rsp+32 [cfa-8] [cfa-16]`},
	{"a compiled method with an early return", onARM64, called, `
		sub sp,sp,#32         # sp x30 x29
		stp x29,x30,[sp,#16]  # sp+32 x30 x29
		mov x29,x1
		cbz x1,1f             # sp+32 [cfa-8] [cfa-16]
		ldp x29,x30,[sp,#16]
		add sp,sp,#32
		ret                   # sp x30 x29
		nop                   # none
		1: blr x8             # sp+32 [cfa-8] [cfa-16]
		brk #0                # sp+32 [cfa-8] [cfa-16]`},
	{"a call that overwrites the only return address", onARM64, called, `
		blr x8                # sp x30 x29
		ret                   # none`},
	{"an interpreter's entry, which pushes locals under its return address", onAMD64,
		entered(flow.Frame{SP: flow.In(amd64.R13, 0), PC: flow.At(amd64.RSP, 0), FP: flow.In(amd64.RBP, 0), Subject: flow.In(amd64.RBX, 0)}), `
		pop %rax              # r13 [rsp] rbp rbx
		1: push $0            # r13 rax rbp rbx
		dec %edx
		jg 1b
		push %rax             # r13 rax rbp rbx
		push %rbp             # r13 [rsp] rbp rbx
		mov %rsp,%rbp
		push %r13
		push %rbx
		call *%rcx
		hlt                   # [rbp-8] [rbp+8] [rbp] [rbp-16]`},
	{"an interpreter's entry, which aligns the stack", onARM64,
		entered(flow.Frame{SP: flow.In(13, 0), PC: flow.In(arm64.LR, 0), FP: flow.In(arm64.FP, 0), Subject: flow.In(12, 0)}), `
		and sp,x8,#-16        # x13 x30 x29 x12
		sub sp,sp,#32         # x13 x30 x29 x12
		stp x29,x30,[sp,#16]
		add x29,sp,#16        # x13 [sp+24] [sp+16] x12
		stp x12,x13,[sp]
		blr x8
		brk #0                # [x29-8] [x29+8] [x29] [x29-16]`},
	{"a call to a part of the same frame", onAMD64, linked, `
		call 1f               # rbp+16 [cfa-8] [cfa-16]
		jmp 2f
		1: push %rax          # rsp+8 [rsp] rbp local
		pop %rax              # rsp+16 [rsp+8] rbp local
		ret
		2: hlt                # rbp+16 [cfa-8] [cfa-16]`},
	{"a call to a part of the same frame", onARM64, linked, `
		bl 1f                 # x29+16 [cfa-8] [cfa-16]
		b 2f
		1: ret                # sp x30 x29 local
		2: brk #0             # x29+16 [cfa-8] [cfa-16]`},
	{"a linked frame", onAMD64, ahead, `
		push %rbp             # rsp+8 [cfa-8] rbp
		mov %rsp,%rbp         # rsp+16 [cfa-8] rbp
		push %rsi             # rbp+16 [cfa-8] [cfa-16]
		call *%rax            # rbp+16 [cfa-8] [cfa-16]
		leave                 # rbp+16 [cfa-8] [cfa-16]
		pop %rcx              # rsp+8 [cfa-8] rbp
		add $16,%rsp          # rsp rcx rbp
		push %rcx             # rsp rcx rbp
		ret                   # rsp+8 [cfa-8] rbp`},
	{"a linked frame", onARM64, ahead, `
		stp x29,x30,[sp,#-16]! # sp x30 x29
		mov x29,sp            # sp+16 [cfa-8] x29
		blr x8                # x29+16 [cfa-8] [cfa-16]
		mov sp,x29            # x29+16 [cfa-8] [cfa-16]
		ldp x29,x30,[sp],#16  # x29+16 [cfa-8] [cfa-16]
		add sp,sp,#16         # sp x30 x29
		ret                   # sp x30 x29`},
	{"a tail call", onAMD64, ahead, `
		push %rax             # rsp+8 [cfa-8] rbp
		pop %rax              # rsp+16 [cfa-8] rbp
		jmp *%rcx             # rsp+8 [cfa-8] rbp`},
	{"a tail call", onARM64, ahead, `
		mov x30,x5            # sp x5 x29
		br x17                # sp x30 x29`},
}

func TestFramesOfGeneratedCode(t *testing.T) {
	for _, test := range generatedListings {
		t.Run(test.cpu.Name()+"/"+test.name, func(t *testing.T) {
			text, wants := assemble(t, testprog.Need(t, test.assembler), test.listing)
			frameAt := test.analysis(flow.NewGenerated(test.cpu), arch.Bytes{Data: text, Start: origin})
			for addr, want := range wants {
				if got := test.spell(frameAt(addr)); got != want {
					t.Errorf("at +%d: got %s, want %s", addr-origin, got, want)
				}
			}
		})
	}
}

func FuzzGeneratedCode(f *testing.F) {
	random := rand.NewChaCha8([32]byte{})
	for range 50 {
		seed := make([]byte, 200)
		_, _ = random.Read(seed)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text := arch.Bytes{Data: data, Start: origin}
		for _, m := range []machine{onAMD64, onARM64} {
			g := flow.NewGenerated(m.cpu)
			if first := called(g, text)(origin); len(data) > 0 && first != g.Called {
				t.Errorf("the entry has %s", m.spell(first))
			}
			for offset := range data {
				ahead(g, text)(origin + uint64(offset))
			}
		}
	})
}
