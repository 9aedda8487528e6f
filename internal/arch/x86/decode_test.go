package x86_test

import (
	"encoding/hex"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/x86"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/unwind"
)

const libraries = "/usr/lib/x86_64-linux-gnu/"

// registers maps the names of general registers, in any width, to their 64-bit DWARF numbers.
func registers() map[string]unwind.Reg {
	names := map[string]unwind.Reg{}
	for i, name := range []string{"ax", "dx", "cx", "bx", "si", "di", "bp", "sp"} {
		for _, form := range []string{"r" + name, "e" + name, name, strings.TrimSuffix(name, "x") + "l", name[:1] + "h"} {
			if _, taken := names["%"+form]; !taken {
				names["%"+form] = unwind.Reg(i)
			}
		}
	}
	for i := 8; i < 16; i++ {
		for _, width := range []string{"", "d", "w", "b"} {
			names["%r"+strconv.Itoa(i)+width] = unwind.Reg(i)
		}
	}
	return names
}

var (
	// Bytes that objdump does not take as one valid instruction, and fwait, which it joins to the next.
	notOneInstruction = regexp.MustCompile(`\(bad\)|\{bad\}|-bad\}|^\.byte|^rex|^f[a-z]+ ?.*#wait|^((data16|addr\d+|lock|repn?z|[c-gs]s|rex\S*) ?)+$`)
	// Those whose last operand is only read.
	readsLastOperand = regexp.MustCompile(`^(\S+ )*(cmp[bwlq]?|test|bt|push|i?div|i?mul|nop|out|scas|ud[01]|wr.sbase|ver[rw]|l[lt].*|lmsw|incssp.|ptwrite|umonitor|monitor.?|mwait.?|vm.*|invlpga|xchg +%ax,%ax)( |$)`)
)

// TestAgreesWithObjdump checks each instruction's length, its target, and that a general register
// that objdump shows as the destination counts as written.
func TestAgreesWithObjdump(t *testing.T) {
	for _, test := range []struct {
		mode *x86.Mode
		args []string
	}{
		{x86.Mode64, []string{libraries + "libc.so.6"}},
		{x86.Mode64, []string{libraries + "libmvec.so.1"}},
		{x86.Mode64, []string{libraries + "libcrypto.so.3"}},
		// Code of the wrong mode is a good source of rare instructions.
		{x86.Mode32, []string{"-M", "i386", libraries + "libm.so.6"}},
	} {
		if _, err := os.Stat(test.args[len(test.args)-1]); err != nil {
			testprog.Missing(t, err.Error())
		}
		listing := testprog.Run(t, "", "objdump", slices.Concat([]string{"-d", "--insn-width=16", "-j", ".text"}, test.args)...)
		checked, failures, names := 0, 0, registers()
		for line := range strings.Lines(listing) {
			fields := strings.Split(strings.TrimSpace(line), "\t")
			if len(fields) != 3 {
				continue
			}
			addr, _ := strconv.ParseUint(strings.TrimSuffix(fields[0], ":"), 16, 64)
			code, _ := hex.DecodeString(strings.ReplaceAll(fields[1], " ", ""))
			var inst arch.Inst
			test.mode.Decode(append(code[:len(code):len(code)], make([]byte, 16)...), addr, &inst)
			checked++
			if problem := check(&inst, code, fields[2], names, test.mode == x86.Mode64); problem != "" {
				failures++
				if failures <= 20 {
					t.Errorf("%v: %s: %s", test.args, problem, strings.Join(strings.Fields(line), " "))
				}
			}
		}
		t.Logf("%v: %d instructions, %d failures", test.args, checked, failures)
		if checked < 10000 {
			t.Error("too few instructions")
		}
	}
}

func check(inst *arch.Inst, code []byte, text string, names map[string]unwind.Reg, long bool) string {
	text, _, _ = strings.Cut(text, "#")
	words := strings.Fields(text)
	last := words[len(words)-1]
	last = last[strings.LastIndexByte(last, ',')+1:]
	reg, isRegister := names[last]
	problem := ""
	switch {
	case inst.Len != len(code):
		problem = "length " + strconv.Itoa(inst.Len)
	case inst.Target != 0 && !inst.Indirect && long && !strings.Contains(text, strconv.FormatUint(inst.Target, 16)):
		problem = "target"
	case long && isRegister && !inst.Writes().Has(reg) && !readsLastOperand.MatchString(text):
		problem = "destination"
	}
	// In 64-bit mode Intel and AMD disagree on 16-bit branches.
	narrowBranch := long && inst.Target != 0 && slices.Contains(code[:2], 0x66)
	if problem == "" || notOneInstruction.MatchString(text) || slices.Contains(code[:min(2, len(code))], 0x9b) || narrowBranch {
		return ""
	}
	return problem
}

func TestWritesThatOperandsDoNotShow(t *testing.T) {
	for code, want := range map[string]string{
		"0fa2":         "%rax %rbx %rcx %rdx", // cpuid
		"0f05":         "%rax %rcx %r11",      // syscall
		"48f7e3":       "%rax %rdx",           // mul %rbx
		"b401":         "%rax",                // mov $1,%ah
		"40b501":       "%rbp",                // mov $1,%bpl
		"4887dd":       "%rbx %rbp",           // xchg %rbx,%rbp
		"c4e2d3f6d9":   "%rbx %rbp",           // mulx %rcx,%rbp,%rbx
		"c4e2d0f3c9":   "%rbp",                // blsr %rcx,%rbp
		"8fe9d001c9":   "%rbp",                // blcfill %rcx,%rbp
		"62f1fd087ee5": "%rbp",                // vmovq %xmm4,%rbp
		"c5fd6fe5":     "",                    // vmovdqa %ymm5,%ymm4
		"f30f7ee5":     "",                    // movq %xmm5,%xmm4
		"4883fc08":     "",                    // cmp $8,%rsp
		"c9":           "%rbp %rsp",           // leave
	} {
		data, _ := hex.DecodeString(code)
		var inst arch.Inst
		x86.Mode64.Decode(data, 0, &inst)
		var set unwind.RegSet
		for name := range strings.FieldsSeq(want) {
			set |= 1 << registers()[name]
		}
		if inst.Len != len(data) || inst.Writes() != set {
			t.Errorf("%s: %d bytes that write %b, want %s", code, inst.Len, inst.Writes(), want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "\x55", "\x0f", "\x62\xf1\xfd\x08\x7e\xe5", "\x8f\xea\x78\x10\x84\x24\x00\x00\x00\x00\x01\x02\x03\x04", strings.Repeat("\x66", 20)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, mode := range []*x86.Mode{x86.Mode32, x86.Mode64} {
			var whole, exact arch.Inst
			mode.Decode(code, 0, &whole)
			if whole.Flow == arch.Invalid {
				continue
			}
			mode.Decode(code[:whole.Len], 0, &exact)
			if whole != exact || whole.Len > 15 {
				t.Errorf("the bytes after it changed the instruction from %+v to %+v", exact, whole)
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	file, err := elf.Open(libraries + "libc.so.6")
	if err != nil {
		b.Skip(err)
	}
	defer file.Close()
	text, at := file.RawData(file.Section(".text")), 0
	var inst arch.Inst
	b.ReportAllocs()
	for b.Loop() {
		x86.Mode64.Decode(text[at:], 0, &inst)
		at += inst.Len
		if at >= len(text) {
			at = 0
		}
	}
}
