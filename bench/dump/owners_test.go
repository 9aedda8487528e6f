package dump_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/truestack-dev/truestack/internal/dump"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// BenchmarkOwners compares the halt of a dump with that of one which reads no locks or system calls. They take turns.
func BenchmarkOwners(b *testing.B) {
	for name, command := range map[string][]string{
		"one-lock":   {testprog.Compile(b, "gcc", "-O2", "-pthread", testprog.Testdata("dump", "threads.c")), "wait", "200"},
		"many-locks": {testprog.Compile(b, "gcc", "-O2", "-pthread", testprog.Testdata("dump", "locks.c"))},
		"jvm":        append(testprog.JVM(b, testprog.Need(b, "java")), "Locks"),
	} {
		b.Run(name, func(b *testing.B) {
			const turns = 101
			id, longestPause := startPreloaded(b, command)
			pid, _ := strconv.Atoi(id)
			pause := func(skipWaits bool) float64 {
				longestPause()
				if _, err := dump.Process(pid, dump.Options{SkipWaits: skipWaits, Modules: objfile.Options{NoSymbols: true}}); err != nil {
					b.Fatal(err)
				}
				return longestPause()
			}
			var with, without [turns]float64
			for i := range turns {
				with[i], without[i] = pause(false), pause(true)
			}
			slices.Sort(with[:])
			slices.Sort(without[:])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(with[turns/2]/1e3, "pause-ms")
			b.ReportMetric(with[turns/2]/without[turns/2], "of-pause-without")
		})
	}
}
