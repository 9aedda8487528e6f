package record_test

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/bench/usage"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func recordCold(b *testing.B, command []string, flags ...string) usage.Usage {
	testprog.NeedRoot(b)
	b.Setenv("TRUESTACK_CACHE", b.TempDir())
	cmd := exec.Command(testprog.Truestack(b), slices.Concat([]string{"record"}, flags, []string{"--"}, command)...)
	cmd.Dir = b.TempDir()
	return usage.Run(b, cmd)
}

func BenchmarkRuntimes(b *testing.B) {
	for name, command := range map[string][]string{
		"tsc":   testprog.TypeScript(b, testprog.Need(b, "node"), 40),
		"javac": testprog.Javac(b, testprog.Need(b, "java"), 20),
	} {
		b.Run(name, func(b *testing.B) { reportCost(b, recordCold(b, command)) })
	}
}
