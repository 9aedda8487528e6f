package flow_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

const origin = 0x10000

// code is an arch.Text.
type code []byte

func (c code) Loaded(addr uint64) ([]byte, uint64) {
	if addr-origin < uint64(len(c)) {
		return c, origin
	}
	return nil, addr
}

var registerNames = strings.Fields("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15")

func spellRecipe(r *unwind.Recipe) string {
	if !field(r, expression).IsNil() {
		return "saved"
	}
	text := "cfa"
	if fromRegister := unwind.FromRegister(0, 0); field(r, base).Uint() == field(&fromRegister, base).Uint() {
		text = registerNames[field(r, register).Uint()]
	}
	if n := field(r, offset).Int(); n != 0 {
		text += fmt.Sprintf("%+d", n)
	}
	if field(r, load).Bool() {
		return "[" + text + "]"
	}
	return text
}

func spell(rule *unwind.Rule) string {
	switch {
	case rule == nil:
		return "none"
	case rule.End == stack.EndComplete:
		return "root"
	case rule.Via == stack.ViaGuess:
		return "guess"
	}
	words := []string{spellRecipe(&rule.CFA)}
	if rule.Return != unwind.FromCFA(-8).Load() {
		words = append(words, "pc="+spellRecipe(&rule.Return))
	}
	for _, saved := range rule.Saved {
		words = append(words, registerNames[saved.Reg]+"="+spellRecipe(&saved.Recipe))
	}
	for reg, name := range registerNames {
		if rule.Lost.Has(unwind.Reg(reg)) {
			words = append(words, name+"=lost")
		}
	}
	return strings.Join(words, " ")
}

// assemble returns the code of a listing, and the rule that each comment wants before its line.
func assemble(t *testing.T, assembler, listing string) (code, map[uint64]string) {
	var source strings.Builder
	lines := strings.Split(listing, "\n")
	for i, line := range lines {
		instruction, _, _ := strings.Cut(line, "# ")
		fmt.Fprintf(&source, "line%d: %s\n", i, instruction)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.s"), []byte(source.String()), 0o644); err != nil {
		t.Fatal(err)
	}
	testprog.Run(t, dir, assembler, "a.s", "-o", "a.o")
	file, err := elf.Open(filepath.Join(dir, "a.o"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	wants := map[uint64]string{}
	for i, line := range lines {
		if _, want, ok := strings.Cut(line, "# "); ok {
			label, _ := file.LookupSymbol(fmt.Sprint("line", i))
			wants[origin+label.Value] = want
		}
	}
	return file.RawData(file.Section(".text")), wants
}

type query func(text code, pc stack.PC) *unwind.Rule

func inFunction(text code, pc stack.PC) *unwind.Rule {
	return flow.New(amd64.CPU{}, text, flow.Module{}).InFunction(origin, origin+uint64(len(text)), pc)
}

func toReturn(text code, pc stack.PC) *unwind.Rule {
	return flow.New(amd64.CPU{}, text, flow.Module{}).ToReturn(pc)
}

func stripped(text code, pc stack.PC) *unwind.Rule {
	return flow.New(amd64.CPU{}, text, flow.Module{}).Rule(pc)
}

func fromEntry(text code, pc stack.PC) *unwind.Rule {
	return flow.New(amd64.CPU{}, text, flow.Module{Entry: origin}).Rule(pc)
}

func TestRules(t *testing.T) {
	for _, test := range []struct {
		name    string
		rule    query
		listing string
	}{
		{"frame pointer and alloca", inFunction, `
			push %rbp            # rsp+8
			mov %rsp,%rbp        # rsp+16 rbp=[cfa-16]
			movl %edi,-4(%rbp)   # rbp+16 rbp=[cfa-16]
			sub %rdi,%rsp
			call *%rax           # rbp+16 rbp=[cfa-16]
			leave
			ret                  # rsp+8`},
		{"red zone, and a register that is not saved", inFunction, `
			mov %rbx,-8(%rsp)
			xor %ebx,%ebx
			xor %r12d,%r12d      # rsp+8 rbx=[cfa-16]
			ret                  # rsp+8 rbx=[cfa-16] r12=lost`},
		{"probe loop", inFunction, `
			lea -0x4000(%rsp),%r11
		1:	sub $0x1000,%rsp
			orq $0,(%rsp)        # r11+16392
			cmp %r11,%rsp
			jne 1b
			xor %r11d,%r11d
			add $0x4000,%rsp     # rsp+16392
			ret`},
		{"stack pointer saved in a realigned frame", inFunction, `
			mov %rsp,%rax
			push %rbx
			and $-64,%rsp
			mov %rax,8(%rsp)     # rax+8 rbx=[cfa-16]
			xor %eax,%eax
			mov 8(%rsp),%rsi     # saved rbx=[cfa-16]
			mov -8(%rsi),%rbx
			lea (%rsi),%rsp
			ret                  # rsp+8`},
		{"saved stack pointer that moves with a loop", inFunction, `
			mov %rsp,%rax
			and $-64,%rsp
			mov %rax,-8(%rsp)
		1:	lea -128(%rsp),%rsp
			push 120(%rsp)
			lea 8(%rsp),%rsp
			xor %eax,%eax
			dec %edi             # saved
			jnz 1b
			mov -8(%rsp),%rsp    # saved
			ret                  # rsp+8`},
		{"stack pointer kept across a helper that spares it", inFunction, `
			mov %rsp,%rax
			and $-64,%rsp
			call 1f              # rax+8
			call *%rdx           # none
			hlt
		1:	ret`},
		{"switch of stacks", inFunction, `
			mov %rsp,%r12
			mov (%rdi),%rsp
			mov 8(%rdi),%r12     # r12+8 r12=lost
			jmp *16(%rdi)        # none`},
		{"vfork", inFunction, `
			pop %rdx
			syscall              # rsp pc=rdx
			push %rdx
			ret                  # rsp+8`},
		{"a call that never returns runs into code with no frame", inFunction, `
			test %edi,%edi
			jz 1f
			push %rbx
			call *%rax           # rsp+16 rbx=[cfa-16]
		1:	xor %eax,%eax        # rsp+8
			ret`},
		{"cases and a handler that no jump names", inFunction, `
			push %rbx
			call *%rsi
			jmp *%rax
			pop %rbx             # rsp+16 rbx=[cfa-16]
			ret
			push $1              # rsp+16 rbx=[cfa-16]
			push $2
			call *%rdx           # rsp+32 rbx=[cfa-16]
			ud2`},
		{"no known start", toReturn, `
			call *%rax           # rsp+32 rbx=[cfa-16]
			add $16,%rsp
			pop %rbx             # rsp+16 rbx=[cfa-16]
			ret
			sub %rax,%rsp        # rbp+16 rbp=[cfa-16]
			leave
			ret $16
			jmp *%rax            # none`},
		{"functions with no symbols", stripped, `
			push %rbx
			call *%rax           # rsp+16 rbx=[cfa-16]
			sub $24,%rsp         # rsp+8
			call *%rax           # rsp+32
			add $24,%rsp
			ret
			mov (%rdi),%rax      # guess
			jmp *8(%rax)`},
		{"entry point", fromEntry, `
			and $-16,%rsp        # root
			call 1f              # root
			.p2align 4
		1:	push %rax            # rsp+8
			call *%rdi           # rsp+16
			pop %rax
			ret`},
		{"a library's entry point is no root", fromEntry, `
			xor %eax,%eax        # rsp+8
			ret`},
	} {
		t.Run(test.name, func(t *testing.T) {
			text, wants := assemble(t, "as", test.listing)
			for addr, want := range wants {
				if got := spell(test.rule(text, stack.ExactPC(addr))); got != want {
					t.Errorf("at offset %d: got %s, want %s", addr-origin, got, want)
				}
			}
		})
	}
}

func FuzzAnalysis(f *testing.F) {
	for _, seed := range []string{
		"\x55\x48\x89\xe5\xff\xd0\xc9\xc3",             // a frame
		"\x50\xeb\xfd",                                 // pushes for ever
		"\xe8\xfb\xff\xff\xff\xc3",                     // calls itself
		"\x53\xff\xe0\x5b\xc3\x48\x83\xe4\xc0\x74\xf5", // a switch
		"\x0f\x05\x85\xc0\x75\x02\x31\xed",             // part of clone
		"\xff\x35\x00\x00\x00\x00\xff\x25\x00\x00\x00\x00\x90\x90\x90\x90\xff\x25\x00\x00\x00\x00\x68\x00\x00\x00\x00\xe9\xe0\xff\xff\xff",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		cpu, text := amd64.CPU{}, code(data[:min(len(data), 64)])
		analyzer := flow.New(cpu, text, flow.Module{Entry: origin + 2})
		for addr := uint64(origin - 1); addr <= origin+uint64(len(text)); addr++ {
			for _, pc := range []stack.PC{stack.ExactPC(addr), stack.ReturnAddress(addr)} {
				cpu.Correct(text, pc, cpu.ChainGuess())
				for _, rule := range []*unwind.Rule{analyzer.Rule(pc), analyzer.InFunction(origin, origin+uint64(len(text)), pc)} {
					if rule != nil && rule.End == 0 && rule.Stepper == nil && (rule.CFA == unwind.Recipe{} || rule.Return == unwind.Recipe{} || rule.Via < stack.ViaAnalysis) {
						t.Fatalf("at %#x the rule is incomplete: %+v", addr, rule)
					}
				}
			}
			analyzer.FunctionStart(addr)
		}
	})
}

// BenchmarkFunction is the cost of the first sample in a function of a stripped library.
func BenchmarkFunction(b *testing.B) {
	file, err := elf.Open("/usr/lib/x86_64-linux-gnu/libsqlite3.so.0")
	if err != nil {
		b.Skip(err)
	}
	defer file.Close()
	text, functions := file.Section(".text"), 0
	for b.Loop() {
		analyzer, previous := flow.New(amd64.CPU{}, file, flow.ELF(file)), uint64(0)
		for addr := text.Addr; addr < text.Addr+text.Size; addr += 64 {
			if start, ok := analyzer.FunctionStart(addr); ok && start != previous {
				functions, previous = functions+1, start
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(functions), "µs/function")
}
