// Package symbolize measures truestack beside llvm-symbolizer, as whole processes that get the same
// requests and give the same kind of reply.
package symbolize

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/bench/usage"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/testprog/corpus"
)

var rounds = flag.Int("rounds", 3, "how often to repeat each measurement; the median counts")

const (
	bulk      = 100_000
	singles   = 4 // runs of one address in each round
	systemDir = "/usr/lib/debug"
)

func TestMain(m *testing.M) { testprog.Main(m) }

func BenchmarkSymbolize(b *testing.B) {
	links := b.TempDir()
	testprog.Run(b, "", testprog.Truestack(b), "symbolize", "--install-links", links)
	ours, theirs := filepath.Join(links, "llvm-symbolizer"), testprog.Need(b, "llvm-symbolizer-19")
	large := corpus.File{Name: "ceph-mon", Path: func(t testing.TB) string { return testprog.Tool(t, "ceph-mon/usr/bin/ceph-mon") }}
	for _, file := range append(corpus.Files(), large) {
		b.Run(file.Name, func(b *testing.B) {
			path, dir := file.Path(b), systemDir
			if file.Name == large.Name {
				dir = testprog.Tool(b, "ceph-mon"+systemDir)
			}
			args := []string{"--debug-file-directory=" + dir, "-e", path}
			indexed := b.TempDir()
			b.Setenv("TRUESTACK_CACHE", indexed)
			testprog.Run(b, "", testprog.Truestack(b), "symbolize", "--index", "--debug-dir", dir, "-e", path)
			var peerOne, one, peerMany, many, fromIndex, oneCore []cost
			for round := range *rounds {
				addresses := seededAddresses(b, path, uint64(round))
				// A compressed file is inflated as far as the address lies in it, so one sample says little.
				var peerMean, mean cost
				for single := range slices.Chunk(addresses[:singles], 1) {
					peerMean.addShare(measure(b, theirs, args, "", single))
					mean.addShare(measure(b, ours, args, b.TempDir(), single))
				}
				peerOne, one = append(peerOne, peerMean), append(one, mean)
				peerMany = append(peerMany, measure(b, theirs, args, "", addresses))
				many = append(many, measure(b, ours, args, b.TempDir(), addresses))
				oneCore = append(oneCore, measure(b, "taskset", append([]string{"-c", "0", ours}, args...), b.TempDir(), addresses))
				fromIndex = append(fromIndex, measure(b, ours, args, indexed, addresses))
			}
			report(b, "one address", one, peerOne)
			report(b, "100,000", many, peerMany)
			report(b, "from the index", fromIndex, peerMany)
			b.Logf("%-15s %5.2f of the wall time on one, which has %.1f× the peer's speed", "on two cores",
				median(len(many), func(i int) float64 { return many[i].wall.Seconds() / oneCore[i].wall.Seconds() }),
				median(len(many), func(i int) float64 { return peerMany[i].cpu.Seconds() / oneCore[i].cpu.Seconds() }))
			b.ReportMetric(0, "ns/op")
		})
	}
}

func seededAddresses(b *testing.B, path string, seed uint64) []string {
	file, err := elf.Open(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	text, random := file.Section(".text"), rand.New(rand.NewPCG(seed, 1))
	addresses := make([]string, bulk)
	for i := range addresses {
		addresses[i] = fmt.Sprintf("%#x\n", text.Addr+random.Uint64N(text.Size))
	}
	return addresses
}

type cost struct {
	cpu, wall time.Duration
	megabytes float64 // peak anonymous memory
}

func (c *cost) addShare(single cost) {
	c.cpu += single.cpu / singles
	c.megabytes += single.megabytes / singles
}

func measure(b *testing.B, tool string, args []string, cache string, addresses []string) cost {
	cmd := exec.Command(tool, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "TRUESTACK_CACHE="+cache), os.Stderr
	requests, _ := cmd.StdinPipe()
	replies, _ := cmd.StdoutPipe()
	start := time.Now()
	testprog.Start(b, cmd)
	go func() { _, _ = io.WriteString(requests, strings.Join(addresses, "")) }()
	done := make(chan error)
	go func() {
		lines := bufio.NewScanner(replies)
		lines.Buffer(make([]byte, 1<<20), 1<<20)
		left := len(addresses)
		for left > 0 && lines.Scan() {
			if len(lines.Bytes()) == 0 {
				left--
			}
		}
		if left > 0 {
			done <- fmt.Errorf("%s left %d addresses unanswered", tool, left)
		}
		close(done)
	}()
	// The kernel keeps no peak of anonymous memory, so watch it until the last reply is in.
	var c cost
	for waiting := true; waiting; c.megabytes = max(c.megabytes, float64(usage.AnonymousMemory(cmd.Process.Pid))/1e6) {
		select {
		case err := <-done:
			waiting = false
			if err != nil {
				b.Fatal(err)
			}
		case <-time.After(5 * time.Millisecond):
		}
	}
	_ = requests.Close()
	if err := cmd.Wait(); err != nil {
		b.Fatal(err)
	}
	c.wall = time.Since(start)
	c.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return c
}

func median(count int, of func(i int) float64) float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = of(i)
	}
	slices.Sort(values)
	return values[count/2]
}

func report(b *testing.B, what string, ours, theirs []cost) {
	b.Logf("%-15s %5.1f× as fast (%5.0f ms against %6.0f); %3.0f%% of the memory (%4.0f MB against %4.0f)", what,
		median(len(ours), func(i int) float64 { return theirs[i].cpu.Seconds() / ours[i].cpu.Seconds() }),
		median(len(ours), func(i int) float64 { return ours[i].cpu.Seconds() * 1000 }),
		median(len(ours), func(i int) float64 { return theirs[i].cpu.Seconds() * 1000 }),
		median(len(ours), func(i int) float64 { return 100 * ours[i].megabytes / theirs[i].megabytes }),
		median(len(ours), func(i int) float64 { return ours[i].megabytes }),
		median(len(ours), func(i int) float64 { return theirs[i].megabytes }))
}
