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

// BenchmarkLargeMachineOfRuntimes samples a program as often as sixteen busy CPUs would be. A replay would not do,
// since a runtime's names are read from the live process.
func BenchmarkLargeMachineOfRuntimes(b *testing.B) {
	const hz = 999
	for name, command := range map[string][]string{
		"tsc":    testprog.TypeScript(b, testprog.Need(b, "node"), 20),
		"javac":  testprog.Javac(b, testprog.Need(b, "java"), 10),
		"python": testprog.PythonLibrary(testprog.Need(b, "/usr/bin/python3"), 4),
		"ruby":   testprog.RDoc(testprog.Need(b, "/usr/bin/ruby"), 6),
		"php":    testprog.PHPPages(testprog.Need(b, testprog.DebianPHP), 3000),
	} {
		b.Run(name, func(b *testing.B) {
			ours := recordCold(b, command, "-F", "15999")
			reportCost(b, ours)
			rate := figure(b, ours.Stderr, `([\d,]+) samples in`) / ours.CPU.Seconds()
			b.ReportMetric(rate, "samples/s")
			b.ReportMetric(rate/hz, "CPUs")
		})
	}
}
