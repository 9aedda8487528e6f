package record_test

import (
	"os/exec"
	"testing"

	"github.com/truestack-dev/truestack/bench/usage"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func BenchmarkRuntimes(b *testing.B) {
	testprog.NeedRoot(b)
	for name, command := range map[string][]string{
		"tsc":   testprog.TypeScript(b, testprog.Need(b, "node"), 40),
		"javac": testprog.Javac(b, testprog.Need(b, "java"), 20),
	} {
		b.Run(name, func(b *testing.B) {
			b.Setenv("TRUESTACK_CACHE", b.TempDir())
			cmd := exec.Command(testprog.Truestack(b), append([]string{"record", "--"}, command...)...)
			cmd.Dir = b.TempDir()
			reportCost(b, usage.Run(b, cmd))
		})
	}
}
