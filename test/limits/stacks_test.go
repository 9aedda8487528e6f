package limits_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestDepth(t *testing.T) {
	prog := compile(t, "deep.c")
	for depth, want := range map[string]string{"1000000": "complete, 1,000,0", "1100000": "depth-limit"} {
		if r := capped(t, 1500, `truestack dump "$1"`, start(t, prog, depth)); !strings.Contains(r.Stdout, want) || len(r.Stdout) > 4000 {
			t.Errorf("%s calls deep, want %q in:\n%.2000s", depth, want, r.Stdout)
		}
	}
}

// described waits below a function in assembly, whose beginning and end are to be filled in.
const described = `
#include <stdio.h>
#include <unistd.h>
long unknown = 64;
void waits(void) { puts("ready"); fflush(stdout); for (;;) pause(); }
void subject(void);
int main(void) { subject(); return 1; }
asm(".text; .type subject, @function; subject: %s\n call waits; ud2; %s\n .size subject, . - subject");
`

func stackThrough(t *testing.T, beginning, end string) testprog.Folded {
	t.Helper()
	prog := testprog.Compile(t, "gcc", "-O1", testprog.WriteFile(t, "main.c", fmt.Sprintf(described, beginning, end)))
	return testprog.Fold(testprog.ParseDump(t, capped(t, 400, `truestack dump --format json "$1"`, start(t, prog)).Stdout).Threads...)
}

func TestUnwindTables(t *testing.T) {
	const (
		// No analysis can know how far this moves the stack pointer, so only the table leads to the caller.
		hide      = ".cfi_startproc; sub $8, %rsp; sub unknown(%rip), %rsp; xor %ebp, %ebp;"
		frameSize = "0x77, 0xd0, 0x00" // DW_OP_breg7 80
	)
	// Each is a DW_CFA_def_cfa_expression of some more operations and then the real one.
	expression := func(times int, operations ...string) string {
		size := 3 + times*len(operations)
		return fmt.Sprintf(".cfi_escape 0x0f, %#x, %#x; .rept %d; .cfi_escape %s; .endr; .cfi_escape %s", size&0x7f|0x80, size>>7, times, strings.Join(operations, ","), frameSize)
	}
	remembered := func(times int) string {
		return fmt.Sprintf(".rept %d; .cfi_remember_state; .endr; .cfi_def_cfa_offset 80", times)
	}
	const nop, literal = "0x96", "0x30"
	for name, test := range map[string]struct {
		table  string
		usable bool
	}{
		"900 steps":          {expression(900, nop), true},
		"1100 steps":         {expression(1100, nop), false},
		"a loop":             {expression(1, "0x2f", "0xfd", "0xff"), false},
		"60 values":          {expression(60, literal), true},
		"70 values":          {expression(70, literal), false},
		"64 remembered rows": {remembered(64), true},
		"65 remembered rows": {remembered(65), false},
	} {
		t.Run(name, func(t *testing.T) {
			stacks := stackThrough(t, hide+test.table, ".cfi_endproc")
			if test.usable {
				stacks.Want(t, 1, "^;_start;*;main;subject;waits")
			} else if stacks.With("^;[truncated: no-rule];subject;waits").Total() != 1 {
				t.Errorf("got%v", stacks)
			}
		})
	}
}

func TestLargeCIE(t *testing.T) {
	// The assembler moves the rules that precede the first instruction to the CIE. Each takes two bytes.
	withRules := func(count int) testprog.Folded {
		const beginning = ".cfi_startproc; .rept %d; .cfi_same_value %%rbx; .endr; sub $8, %%rsp; sub unknown(%%rip), %%rsp; xor %%ebp, %%ebp; .cfi_def_cfa_offset 80"
		return stackThrough(t, fmt.Sprintf(beginning, count), ".cfi_endproc")
	}
	withRules(490).Want(t, 1, "^;_start;*;main;subject;waits")
	if stacks := withRules(520); stacks.With("^;[truncated: no-rule];subject;waits").Total() != 1 {
		t.Errorf("got%v", stacks)
	}
}

func TestFrameOfTwoGibibytes(t *testing.T) {
	stacks := stackThrough(t, ".cfi_startproc; sub $8, %rsp; sub unknown(%rip), %rsp; .cfi_def_cfa_offset 0x80000000", ".cfi_endproc")
	if stacks.With("^;[truncated: bad-address];subject;waits").Total() != 1 {
		t.Errorf("got%v", stacks)
	}
}

func TestAnalysisOfAHugeFunction(t *testing.T) {
	straight := func(count int) string {
		return fmt.Sprintf("sub $8, %%rsp; xor %%ebp, %%ebp; .rept %d; inc %%rax; .endr", count)
	}
	stackThrough(t, straight(100_000), "").Want(t, 1, "^;_start;*;main;subject;waits")
	if stacks := stackThrough(t, straight(500_000), ""); stacks.With("^;[truncated: no-rule];subject;waits").Total() != 1 {
		t.Errorf("got%v", stacks)
	}
}
