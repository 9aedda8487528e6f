package dump_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// BenchmarkHalt measures, from inside each kind of process, how long a dump halts it.
func BenchmarkHalt(b *testing.B) {
	for name, command := range map[string][]string{
		"native": {testprog.Compile(b, "gcc", "-O2", "-pthread", testprog.Testdata("dump", "threads.c")), "wait", "20"},
		"node":   {testprog.Need(b, "node"), testprog.Testdata("node", "blocked.js")},
		"jvm":    append(testprog.JVM(b, testprog.Need(b, "java")), "Blocked"),
	} {
		b.Run(name, func(b *testing.B) {
			pid, longestPause := startPreloaded(b, command)
			ours := medianPause(b, longestPause, testprog.Truestack(b), "dump", pid)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours/1e3, "pause-ms")
			b.ReportMetric(ours/medianPause(b, longestPause, testprog.Need(b, "gdb"), "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt"), "of-gdb-pause")
		})
	}
}

func startPreloaded(b *testing.B, command []string) (pid string, longestPause func() float64) {
	preload := testprog.Compile(b, "gcc", "-O2", "-shared", "-fPIC", "-pthread", testprog.Testdata("dump", "pauses.c"))
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "LD_PRELOAD="+preload)
	// The pipes fail only if there are no descriptors, and then so does the start.
	questions, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	answers, _ := cmd.StderrPipe()
	testprog.Start(b, cmd)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if lines.Text() == "ready" {
			break
		}
	}
	return strconv.Itoa(cmd.Process.Pid), func() (pause float64) {
		fmt.Fprintln(questions)
		if _, err := fmt.Fscanln(answers, &pause); err != nil {
			b.Fatal(err)
		}
		return pause
	}
}
