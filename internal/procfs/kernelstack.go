package procfs

import (
	"os"
	"strings"
)

// KernelFunctions returns where in the kernel a thread sleeps, innermost first. Only root is shown more
// than one function, and a kernel may show none.
func KernelFunctions(tid int) (functions []string) {
	text, err := os.ReadFile(Path(tid, "stack"))
	if err != nil {
		text, _ = os.ReadFile(Path(tid, "wchan"))
		return strings.Fields(string(text))
	}
	for line := range strings.Lines(string(text)) { // [<0>] pipe_read+0x2a0/0x460
		_, place, _ := strings.Cut(line, "] ")
		function, _, _ := strings.Cut(place, "+")
		functions = append(functions, function)
	}
	return functions
}
