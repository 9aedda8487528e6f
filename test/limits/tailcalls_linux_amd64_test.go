package limits_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// blockedAfterJumps dumps a program whose main calls first, which jumps to blocked or to the function that some source defines as other.
func blockedAfterJumps(t *testing.T, other string) testprog.Folded {
	source := `#include <stdio.h>
		#include <unistd.h>
		#define KEPT __attribute__((noipa))
		volatile int choice;
		KEPT void blocked(void) { puts("ready"); fflush(stdout); for (; !choice;) pause(); }
		KEPT void idle(void) { choice++; }
		` + other + `
		KEPT void second(void) { choice = 0; blocked(); }
		KEPT void first(void) { if (choice) other(); else second(); }
		int main(void) { first(); return choice; }`
	prog := testprog.Compile(t, "gcc", "-O1", "-foptimize-sibling-calls", "-fno-jump-tables", "-g", testprog.WriteFile(t, "jumps.c", source))
	return testprog.Fold(testprog.Dump(t, start(t, prog)).Threads...)
}

// Only a search of all that other leads to proves that the way was through second.
func TestTailCallsPastTheSearchAreNotClaimed(t *testing.T) {
	chain := func(functions int) string {
		var source strings.Builder
		source.WriteString("KEPT void f0(void) { idle(); }\n")
		for i := range functions {
			fmt.Fprintf(&source, "KEPT void f%d(void) { f%d(); }\n", i+1, i)
		}
		return source.String() + fmt.Sprintf("KEPT void other(void) { f%d(); }", functions)
	}
	fan := func(jumps int) string {
		return `void other(void);
			asm(".text; .type other, @function; other: .cfi_startproc; .rept ` + fmt.Sprint(jumps) + `; jz idle; .endr; ret; .cfi_endproc; .size other, .-other");`
	}
	moved := func(parts, size int) string {
		var source strings.Builder
		source.WriteString(`void other(void); asm(".text; .type other, @function; other: ret; .size other, 1; nops: .fill 700000, 1, 0x90;"`)
		for i := range parts {
			fmt.Fprintf(&source, `".set other.cold.%d, nops+%[1]d; .type other.cold.%[1]d, @function; .size other.cold.%[1]d, %d;"`, i, size)
		}
		return source.String() + ");"
	}
	for name, sources := range map[string][2]string{
		"functions": {chain(200), chain(300)}, "jumps": {fan(900), fan(1100)},
		"parts": {moved(60, 1), moved(70, 1)}, "bytes": {moved(2, 500_000), moved(2, 600_000)},
	} {
		t.Run(name, func(t *testing.T) {
			blockedAfterJumps(t, sources[0]).Want(t, 1, "main;first;second;blocked")
			past := blockedAfterJumps(t, sources[1])
			past.Want(t, 1, "main;*;blocked")
			past.WantNone(t, "second")
		})
	}
}
