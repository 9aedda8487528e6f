package record_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/record"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// BenchmarkLargeMachineOfRuntimes measures how fast samples of four copies of a program are read. A replay would
// not do, since a runtime's names are read from the live process.
func BenchmarkLargeMachineOfRuntimes(b *testing.B) {
	testprog.NeedRoot(b)
	const endless = 1_000_000
	for name, command := range map[string][]string{
		"tsc":    testprog.TypeScript(b, testprog.Need(b, "node"), 60),
		"javac":  testprog.Javac(b, testprog.Need(b, "java"), 30),
		"python": testprog.PythonLibrary(testprog.Need(b, "/usr/bin/python3"), endless),
		"ruby":   testprog.RDoc(testprog.Need(b, "/usr/bin/ruby"), endless),
		"php":    testprog.PHPPages(testprog.Need(b, testprog.DebianPHP), endless),
	} {
		for cores := 1; cores <= min(runtime.NumCPU(), 4); cores *= 2 {
			b.Run(fmt.Sprintf("%s/cores=%d", name, cores), func(b *testing.B) {
				defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
				var pids []int
				for range 4 {
					cmd := exec.Command(command[0], command[1:]...)
					cmd.Env = process.LaunchEnvironment(append(os.Environ(), "TMPDIR="+b.TempDir()))
					testprog.Start(b, cmd)
					pids = append(pids, cmd.Process.Pid)
				}
				recordInTurns(b, pids)
			})
		}
	}
}

// recordInTurns stops the processes while their samples are read. A large machine has cores to spare for that, and
// this one may not. It reports the rate for the first samples, when most code is new, and for the later ones.
func recordInTurns(b *testing.B, pids []int) {
	const turn, samplesPerPart = 50 * time.Millisecond, 60_000
	recorder, err := record.New(record.Options{
		Target: record.Target{PIDs: pids}, Event: record.CPUTime(15999), Capture: record.CaptureBPF, StackLimit: record.MaxStackLimit,
		Timing: profile.BoundedTimes, ReportEvery: time.Millisecond, Modules: objfile.Options{MemoryBudget: record.DefaultMemoryBudget},
	})
	if err != nil {
		b.Fatal(err)
	}
	defer recorder.Close()
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	sampling, _, err := recorder.Start(ctx)
	if err != nil {
		b.Fatal(err)
	}
	signal := func(sig syscall.Signal) {
		for _, pid := range pids {
			_ = syscall.Kill(pid, sig) // if they end, too few samples are found below
		}
	}
	parts := []string{"samples/s-at-first", "samples/s-later"}
	var before, last record.Progress
	var slept time.Duration
	recorder.Run(sampling, func(p record.Progress) {
		last = p
		if samples := p.Samples - before.Samples; samples >= samplesPerPart {
			busy := p.Elapsed - before.Elapsed - (p.Waited - before.Waited) - slept
			b.ReportMetric(float64(samples)/busy.Seconds(), parts[0])
			parts, before, slept = parts[1:], p, 0
		}
		if len(parts) == 0 {
			stop()
			return
		}
		began := time.Now()
		signal(syscall.SIGCONT)
		time.Sleep(turn)
		signal(syscall.SIGSTOP)
		slept += time.Since(began)
	})
	if len(parts) > 0 {
		b.Fatalf("the programs ended after %d samples", last.Samples)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*float64(last.Shared)/float64(last.Samples), "%-shared")
	b.ReportMetric(100*float64(last.Complete)/float64(last.Samples), "%-complete")
	b.ReportMetric(float64(last.Lost), "lost")
}
