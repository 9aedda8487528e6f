package cfi_test

import (
	"encoding/binary"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/format/cfi"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/stack"
)

var (
	layout        = amd64.CPU{}.Layout()
	registerNames = strings.Fields("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15")
)

func open(t testing.TB, path string) *elf.File {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func TestEveryRowAgreesWithReadelf(t *testing.T) {
	libc := strings.TrimSpace(testprog.Run(t, "", "gcc", "-print-file-name=libc.so.6"))
	t.Run("libc", func(t *testing.T) { compareRows(t, libc, ".eh_frame", cfi.EHFrame(layout, open(t, libc)), 20000) })
	t.Run("libc without section headers", func(t *testing.T) {
		file, err := elf.ParseLoaded(libc, open(t, libc).Data)
		if err != nil {
			t.Fatal(err)
		}
		compareRows(t, libc, ".eh_frame", cfi.EHFrame(layout, file), 20000)
	})
	for name, flags := range map[string][]string{
		"gcc":          {"gcc", "-ffunction-sections", "-Wl,--gc-sections"},
		"gcc 64-bit":   {"gcc", "-gdwarf64", "-fno-dwarf2-cfi-asm"},
		"clang DWARF5": {"clang-19", "-gdwarf-5", "-Wno-everything"},
	} {
		t.Run(name, func(t *testing.T) {
			source := testprog.Testdata("cases", "debug-frame-zstd", "main.c")
			prog := testprog.Compile(t, flags[0], slices.Concat(flags[1:], []string{"-g", "-O2", "-fno-asynchronous-unwind-tables", source})...)
			table, err := cfi.DebugFrame(layout, open(t, prog))
			if err != nil {
				t.Fatal(err)
			}
			if _, found := table.Find(1); found {
				t.Error("a discarded function is described at address 0")
			}
			compareRows(t, prog, ".debug_frame", table, 5)
		})
	}
}

// compareRows reads the tables that readelf prints: a line of column names, then one for each row.
func compareRows(t *testing.T, path, section string, table *cfi.Table, least int) {
	t.Helper()
	out, _ := exec.Command(testprog.Need(t, "readelf"), "--debug-dump=frames-interp,no-follow-links", path).Output()
	_, listing, _ := strings.Cut(string(out), "Contents of the "+section)
	listing, _, _ = strings.Cut(listing, "Contents of the ")
	var columns []string
	compared, inFDE := 0, false
	for line := range strings.Lines(listing) {
		fields := slices.DeleteFunc(strings.Fields(line), func(f string) bool { return f[0] == '(' })
		switch {
		case len(fields) > 3 && (fields[3] == "CIE" || fields[3] == "FDE"):
			inFDE = fields[3] == "FDE" && !strings.Contains(line, "pc=0000000000000000")
		case len(fields) > 0 && fields[0] == "LOC":
			columns = fields
		case inFDE && len(fields) > 2 && len(fields) == len(columns):
			addr, _ := strconv.ParseUint(fields[0], 16, 64)
			fde, ok := table.Find(addr)
			if !ok || fde.Start == addr && compared > 0 && fields[1] != "rsp+8" {
				continue // a row may start at its function's end
			}
			rule := fde.Rule(addr)
			for i := 1; i < len(fields); i++ {
				if !agrees(rule, columns[i], fields[i]) {
					t.Fatalf("at %#x, %s is %s, but the rule is %+v", addr, columns[i], fields[i], rule)
				}
			}
			compared++
		}
	}
	if compared < least {
		t.Errorf("only %d rows were compared", compared)
	}
}

func agrees(rule *unwind.Rule, column, text string) bool {
	if rule == nil || rule.End != 0 {
		return rule != nil && (column != "ra" || text == "u")
	}
	var got, want unwind.Recipe
	switch column {
	case "CFA":
		got = rule.CFA
	case "ra":
		got = rule.Return
	}
	for _, saved := range rule.Saved {
		if registerNames[saved.Reg] == column {
			got = saved.Recipe
		}
	}
	base, digits := text, "0"
	if i := strings.IndexAny(text, "+-"); i > 0 {
		base, digits = text[:i], text[i:]
	}
	offset, _ := strconv.ParseInt(digits, 10, 64)
	switch {
	case base == "exp" || base == "vexp":
		return got != want
	case base == "c":
		want = unwind.FromCFA(offset).Load()
	case base == "v":
		want = unwind.FromCFA(offset)
	case column == "CFA":
		want = unwind.FromRegister(unwind.Reg(slices.Index(registerNames, base)), offset)
	case base[0] == 'r':
		number, _ := strconv.Atoi(base[1:])
		want = unwind.FromRegister(unwind.Reg(number), 0)
	}
	return got == want
}

const functionStart = 0x1000

// tableOf describes one function by the given instructions, after x86-64's usual CIE.
func tableOf(program ...byte) *cfi.Table {
	cie := []byte{0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1}
	le := binary.LittleEndian
	data := append(le.AppendUint32(nil, uint32(len(cie))), cie...)
	data = le.AppendUint32(le.AppendUint32(data, uint32(20+len(program))), uint32(len(data)+4))
	return cfi.NewEHFrame(layout, append(le.AppendUint64(le.AppendUint64(data, functionStart), 1<<20), program...), 0)
}

func ruleAt(table *cfi.Table, offset uint64) *unwind.Rule {
	if fde, ok := table.Find(functionStart + offset); ok {
		return fde.Rule(functionStart + offset)
	}
	return nil
}

// Compilers rarely emit these, so the real tables above do not cover them.
func TestRareInstructions(t *testing.T) {
	rbx := func(recipe unwind.Recipe) []unwind.Saved { return []unwind.Saved{{Reg: amd64.RBX, Recipe: recipe}} }
	for name, test := range map[string]struct {
		program []byte
		at      uint64
		cfa     int64
		saved   []unwind.Saved
	}{
		"advance_loc4 before":     {[]byte{0x04, 0, 0, 1, 0, 0x0e, 32}, 0xffff, 8, nil},
		"advance_loc4 after":      {[]byte{0x04, 0, 0, 1, 0, 0x0e, 32}, 0x10000, 32, nil},
		"set_loc":                 {[]byte{0x01, 9, 0x10, 0, 0, 0, 0, 0, 0, 0x0e, 32, 0x41, 0x0e, 40}, 9, 32, nil},
		"def_cfa_sf":              {[]byte{0x12, 7, 0x7c}, 0, 32, nil},
		"def_cfa_offset_sf":       {[]byte{0x13, 0x7d}, 0, 24, nil},
		"offset_extended":         {[]byte{0x05, 3, 1}, 0, 8, rbx(unwind.FromCFA(-8).Load())},
		"offset_extended_sf":      {[]byte{0x11, 3, 0x7e}, 0, 8, rbx(unwind.FromCFA(16).Load())},
		"negative_offset":         {[]byte{0x2f, 3, 2}, 0, 8, rbx(unwind.FromCFA(16).Load())},
		"val_offset":              {[]byte{0x14, 3, 2}, 0, 8, rbx(unwind.FromCFA(-16))},
		"val_offset_sf":           {[]byte{0x15, 3, 0x7f}, 0, 8, rbx(unwind.FromCFA(8))},
		"restore_extended":        {[]byte{0x83, 1, 0x06, 3}, 0, 8, nil},
		"same_value":              {[]byte{0x83, 1, 0x08, 3}, 0, 8, nil},
		"args_size and a vector":  {[]byte{0x2e, 16, 0x05, 70, 2}, 0, 8, nil},
		"a save in the red zone":  {[]byte{0x83, 2}, 0, 8, rbx(unwind.FromCFA(-16).Load())},
		"a save that was popped":  {[]byte{0x0e, 16, 0x83, 2, 0x0e, 8}, 0, 8, []unwind.Saved{{Reg: amd64.RBX, Recipe: unwind.FromCFA(-16).Load(), Popped: true}}},
		"nested remembered state": {[]byte{0x0e, 16, 0x0a, 0x0e, 24, 0x0a, 0x0e, 32, 0x0b, 0x0b}, 0, 16, nil},
	} {
		rule := ruleAt(tableOf(test.program...), test.at)
		if rule == nil || rule.CFA != unwind.FromRegister(amd64.RSP, test.cfa) || !slices.Equal(rule.Saved, test.saved) {
			t.Errorf("%s gives %+v", name, rule)
		}
	}
	for _, damaged := range [][]byte{{0x0b}, {0x0c, 7}, {0x3f}, {0x0f, 9, 0}, slices.Repeat([]byte{0x0a}, 1000)} {
		if rule := ruleAt(tableOf(damaged...), 0); rule != nil {
			t.Errorf("% x gives %+v", damaged, rule)
		}
	}
}

type stepperFunc func(*unwind.Cursor)

func (f stepperFunc) Rule(stack.PC) *unwind.Rule { return &unwind.Rule{Stepper: f} }

func (f stepperFunc) Step(frame *unwind.Cursor, _ *unwind.Registers) stack.End {
	f(frame)
	return stack.EndComplete
}

// apply runs a rule on a frame whose rsp is 0x100, whose rbx is 5, and whose stack counts up in bytes.
func apply(rule *unwind.Rule) (caller unwind.Registers) {
	snapshot := unwind.Snapshot{Regions: []unwind.Region{{Addr: 0x100, Data: []byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}}}}
	snapshot.Regs.PC = stack.ExactPC(functionStart)
	snapshot.Regs.Set(amd64.RSP, 0x100)
	snapshot.Regs.Set(amd64.RBX, 5)
	var space codemap.Map[*unwind.Code]
	step := stepperFunc(func(frame *unwind.Cursor) { frame.Apply(rule, &caller) })
	space.Add(codemap.Range[*unwind.Code]{Start: 0, End: 1 << 20, Bias: 0x40, Code: unwind.NewCode(nil, step)}, 0)
	walker.Walk(&space, &snapshot, &stack.Trace{})
	return caller
}

var walker = unwind.NewWalker(layout)

func TestExpressions(t *testing.T) {
	const lit, fails = 0x30, -999
	for name, test := range map[string]struct {
		code []byte
		want int64
	}{
		"the frame address": {nil, 0x108}, "call_frame_cfa": {[]byte{0x9c}, 0x108},
		"addr":    {[]byte{0x03, 1, 0, 0, 0, 0, 0, 0, 0}, 0x41},
		"const1u": {[]byte{0x08, 0xff}, 255}, "const1s": {[]byte{0x09, 0xff}, -1},
		"const2s": {[]byte{0x0b, 0, 0x80}, -32768}, "const4u": {[]byte{0x0c, 0, 0, 0, 0x80}, 1 << 31},
		"constu": {[]byte{0x10, 0x80, 1}, 128}, "consts": {[]byte{0x11, 0x80, 0x7f}, -128},
		"reg": {[]byte{0x53}, 5}, "breg": {[]byte{0x73, 0x7e}, 3}, "bregx": {[]byte{0x92, 3, 2}, 7}, "the pc": {[]byte{0x80, 1}, 0x1001},
		"deref": {[]byte{0x77, 1, 0x06}, 0x0807060504030201}, "deref_size": {[]byte{0x77, 8, 0x94, 2}, 0x0908},
		"dup": {[]byte{lit + 3, 0x12, 0x1e}, 9}, "drop": {[]byte{lit + 3, lit + 4, 0x13}, 3},
		"over": {[]byte{lit + 3, lit + 4, 0x14}, 3}, "pick": {[]byte{lit + 3, lit + 4, lit + 5, 0x15, 2}, 3},
		"swap": {[]byte{lit + 3, lit + 4, 0x16, 0x1c}, 1}, "rot": {[]byte{lit + 1, lit + 2, lit + 9, 0x17, 0x1c, 0x1c}, 10},
		"abs": {[]byte{0x09, 0xfb, 0x19}, 5}, "neg": {[]byte{lit + 5, 0x1f}, -5}, "not": {[]byte{lit, 0x20}, -1},
		"and": {[]byte{lit + 6, lit + 3, 0x1a}, 2}, "or": {[]byte{lit + 6, lit + 3, 0x21}, 7}, "xor": {[]byte{lit + 6, lit + 3, 0x27}, 5},
		"plus": {[]byte{lit + 6, lit + 3, 0x22}, 9}, "plus_uconst": {[]byte{lit + 6, 0x23, 4}, 10},
		"div": {[]byte{0x09, 0xf9, lit + 2, 0x1b}, -3}, "mod": {[]byte{lit + 7, lit + 4, 0x1d}, 3},
		"shl": {[]byte{lit + 3, lit + 2, 0x24}, 12}, "shr": {[]byte{0x09, 0xff, 0x08, 60, 0x25}, 15}, "shra": {[]byte{0x09, 0xf8, lit + 2, 0x26}, -2},
		"eq": {[]byte{lit, lit, 0x29}, 1}, "ne": {[]byte{lit, lit, 0x2e}, 0}, "ge": {[]byte{lit, lit, 0x2a}, 1},
		"gt": {[]byte{lit, 0x09, 0xff, 0x2b}, 1}, "le": {[]byte{lit + 1, lit, 0x2c}, 0}, "lt": {[]byte{0x09, 0xff, lit, 0x2d}, 1},
		"skip": {[]byte{lit + 1, 0x2f, 1, 0, lit + 2, 0x96}, 1}, "a loop": {[]byte{lit + 9, lit + 1, 0x1c, 0x12, 0x28, 0xfa, 0xff}, 0},
		"an endless loop": {[]byte{0x2f, 0xfd, 0xff}, fails}, "an endless push": {[]byte{lit, 0x2f, 0xfc, 0xff}, fails},
		"division by zero": {[]byte{lit, 0x1b}, fails}, "an empty stack": {[]byte{0x13}, fails},
		"an unknown register": {[]byte{0x70, 0}, fails}, "missing memory": {[]byte{0x06}, fails}, "an unknown operation": {[]byte{lit, 0xe0}, fails},
	} {
		// The expression gives the caller's r12.
		caller := apply(ruleAt(tableOf(append([]byte{0x16, 12, byte(len(test.code))}, test.code...)...), 0))
		if got, ok := caller.Get(amd64.R12); ok != (test.want != fails) || ok && int64(got) != test.want {
			t.Errorf("%s gives %d, %v; want %d", name, int64(got), ok, test.want)
		}
	}
}

func FuzzTable(f *testing.F) {
	file := open(f, testprog.Compile(f, "gcc", "-O2", testprog.Testdata("cases", "stack-realign", "main.c")))
	f.Add(file.RawData(file.Section(".eh_frame")))
	f.Fuzz(func(t *testing.T, data []byte) {
		table := cfi.NewEHFrame(layout, data, 0x10000)
		for i := range min(table.Len(), 20) {
			fde, ok := table.At(i)
			if !ok {
				t.Fatal("an indexed function cannot be read")
			}
			if rule := fde.Rule(fde.End - 1); rule != nil && rule.End == 0 {
				apply(rule)
			}
		}
	})
}
