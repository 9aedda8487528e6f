package symbols_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// A return address that is a function's first byte belongs to the function before. An interrupted pc does not.
func TestFrameAfterTheVDSOsSignalReturnIsExact(t *testing.T) {
	source := testprog.WriteFile(t, "lib.c", "int before(int x) { return x; }\nint faulted(int x) { return -x; }\n")
	library := testprog.Compile(t, "gcc", "-g", "-shared", "-fPIC", source)
	for symbol, want := range map[string]string{"__kernel_rt_sigreturn": " in faulted ", "__kernel_clock_gettime": " in before "} {
		log := fmt.Sprintf("linux-vdso.so.1(%s+0x0)[0xffff1000]\n%s(faulted+0x0)[0xffff2000]\n", symbol, library)
		if r := testprog.Try(t, strings.NewReader(log), "symbolize"); !strings.Contains(r.Stdout, want) {
			t.Errorf("after %s comes:\n%s%s", symbol, r.Stdout, r.Stderr)
		}
	}
}
