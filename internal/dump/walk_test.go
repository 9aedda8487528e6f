//go:build linux && amd64

package dump

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/process"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

// BenchmarkWalk compares the warm walker with libdw on the same snapshots, which are core files of
// running programs, and with a bare chase of frame pointers to the same depth.
func BenchmarkWalk(b *testing.B) {
	libdw := testprog.Compile(b, "gcc", "-O2", testprog.Testdata("dump", "libdw.c"), "-ldw", "-lelf")
	for _, w := range testprog.Workloads {
		if w.Name != "cc1" && w.Name != "sqlite3" {
			continue
		}
		b.Run(w.Name, func(b *testing.B) {
			command := w.Command(b, 20)
			cmd := exec.Command(command[0], command[1:]...)
			testprog.Start(b, cmd)
			var frames, ours, bare, theirs, theirFrames, allocations float64
			for range 6 {
				time.Sleep(300 * time.Millisecond)
				path := testprog.Gcore(b, strconv.Itoa(cmd.Process.Pid))
				var depth, nanoseconds float64
				if _, err := fmt.Sscan(testprog.Run(b, "", libdw, path, command[0]), &depth, &nanoseconds); err != nil {
					b.Fatal(err)
				}
				theirFrames, theirs = theirFrames+depth, theirs+nanoseconds

				c, modules, files := openCore(b, mapFile(b, path), objfile.Options{NoSymbols: true})
				t := target{cpu: c.Machine.CPU, stopped: c.Threads}
				t.readCore(c, files, process.NewSpace(modules, 0, &files.memory))
				t.walk()
				trace := &t.traces[0]
				if trace.End != stack.EndComplete {
					b.Fatalf("the walk ends with %v", trace.End)
				}
				walk := func() { t.walker.Walk(t.space, &t.stopped[0].Snapshot, trace) }
				frames, ours, bare = frames+float64(len(trace.Locations)), ours+timeOf(walk), bare+timeOf(chase(len(trace.Locations)))
				allocations += testing.AllocsPerRun(10, walk)
				_ = os.Remove(path) // only to save space
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours/frames, "ns/frame")
			b.ReportMetric(theirs/theirFrames/(ours/frames), "x-libdw")
			b.ReportMetric(ours/bare, "of-bare-chase")
			b.ReportMetric(allocations, "allocations")
		})
	}
}

func timeOf(run func()) (nanoseconds float64) {
	const runs = 100_000
	start := time.Now()
	for range runs {
		run()
	}
	return float64(time.Since(start)) / runs
}

// chase returns a function that collects the return addresses of a chain of frames.
func chase(depth int) func() {
	const frameSize = 128
	memory, pcs := make([]byte, depth*frameSize), make([]uint64, 0, depth)
	for fp := 0; fp < len(memory); fp += frameSize {
		binary.LittleEndian.PutUint64(memory[fp:], uint64(fp+frameSize))
	}
	return func() {
		pcs = pcs[:0]
		for fp := uint64(0); fp+16 <= uint64(len(memory)); fp = binary.LittleEndian.Uint64(memory[fp:]) {
			pcs = append(pcs, binary.LittleEndian.Uint64(memory[fp+8:]))
		}
	}
}
