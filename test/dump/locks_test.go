package dump_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/testprog/findings"

	"github.com/truestack-dev/truestack"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// strippedLibc returns a folder with a copy of the C library to which no debug file leads.
func strippedLibc(t *testing.T) string {
	path := strings.TrimSpace(testprog.Run(t, "", "gcc", "-print-file-name=libc.so.6"))
	data := []byte(testprog.ReadFile(t, path))
	file, err := elf.Parse(path, data)
	if err != nil {
		t.Fatal(err)
	}
	id, _ := hex.DecodeString(file.BuildID())
	return filepath.Dir(testprog.WriteFile(t, "libc.so.6", string(bytes.Replace(data, id, bytes.Repeat([]byte{1}, len(id)), 1))))
}

// startNamed returns the threads that a program has announced.
func startNamed(t *testing.T, cmd *exec.Cmd) (pid string, names map[int]string) {
	names = map[int]string{}
	for line := range strings.Lines(testprog.Await(t, cmd)) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		tid, _ := strconv.Atoi(id)
		names[tid] = name
	}
	return strconv.Itoa(cmd.Process.Pid), names
}

type blame struct {
	waits  map[string]string
	cycles []string
}

// differences is empty if a dump has all that is wanted.
func (want blame) differences(d testprog.Dumped, names map[int]string) (text string) {
	waits := d.Waits(names)
	for _, thread := range slices.Sorted(maps.Keys(want.waits)) {
		if waits[thread] != want.waits[thread] {
			text += fmt.Sprintf("\n%s waits for %q, want %q", thread, waits[thread], want.waits[thread])
		}
	}
	if cycles := d.Cycles(names); !slices.Equal(cycles, want.cycles) {
		text += fmt.Sprintf("\nthe deadlocks are %q, want %q", cycles, want.cycles)
	}
	return text
}

// await gives the threads time to block.
func (want blame) await(t *testing.T, pid string, names map[int]string) (d testprog.Dumped) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		d = testprog.Dump(t, pid)
		switch wrong := want.differences(d, names); {
		case wrong == "":
			return d
		case time.Now().After(deadline):
			t.Fatal("live:", wrong)
		}
	}
}

func (want blame) check(t *testing.T, source string, names map[int]string) {
	t.Helper()
	if wrong := want.differences(testprog.Dump(t, source), names); wrong != "" {
		t.Error(source, wrong)
	}
}

func blameInC(mutexSize int) blame {
	ring := func(i int) string { return fmt.Sprintf("mutex ring+%#x", i*mutexSize) }
	return blame{
		map[string]string{
			"pair_a": "mutex right by pair_b", "pair_b": "mutex left by pair_a", "behind": "mutex left by pair_a",
			"ring_a": ring(1) + " by ring_b", "ring_b": ring(2) + " by ring_c", "ring_c": "mutex ring by ring_a",
			"kinds_a": "mutex inheriting by kinds_b", "kinds_b": "mutex recursive by kinds_c", "kinds_c": "mutex robust by kinds_a",
			"itself": "mutex twice by itself", "bereft": "mutex orphan not-a-thread", "on_a_page": "mutex by holder",
			"timed_a": "mutex patient by timed_b", "timed_b": "mutex hasty by timed_a timed",
			"joiner": "join by keeper", "keeper": "mutex kept by joiner",
			"woken": "mutex guard by waker", "waker": "mutex inner by woken",
			"read_waiter": "rwlock table by holder", "write_waiter": "rwlock table by holder", "holder": "",
			"after_readers": "rwlock shared not-recorded", "fair_writer": "rwlock fair not-recorded", "fair_reader": "rwlock fair not-recorded",
			"on_semaphore": "semaphore empty not-recorded", "on_futex": "futex lookalike not-recorded",
		},
		[]string{"itself", "joiner keeper", "kinds_a kinds_b kinds_c", "pair_a pair_b", "ring_a ring_b ring_c", "waker woken"},
	}
}

func TestDeadlocksInC(t *testing.T) {
	prog, want := compile(t, "gcc", "locks.c"), blameInC(40)
	cmd := exec.Command("sh", "-c", `ulimit -c unlimited; exec "$0"`, prog)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "LD_LIBRARY_PATH="+strippedLibc(t))
	pid, names := startNamed(t, cmd)
	d := want.await(t, pid, names)
	if stacks := testprog.Fold(d.Threads...); stacks.With("start_thread").Total() > 0 {
		t.Fatalf("the C library is not stripped:%v", stacks)
	}
	want.check(t, pid, names) // by now a wait with a timeout has been restarted
	if got := d.Waits(names)["on_condition"]; !strings.HasPrefix(got, "condition never+0x") {
		t.Errorf("on_condition waits for %q", got)
	}
	if got := testprog.Dump(t, "--no-symbols", pid).Cycles(names); !slices.Equal(got, want.cycles) {
		t.Errorf("without symbols, the deadlocks are %q", got)
	}
	text := testprog.Succeed(t, "dump", pid).Stdout
	for _, line := range []string{"\n\ndeadlock of 2 threads:\n  thread ", `"pair_a" waits for mutex right (0x`, "), held by thread "} {
		if before, _, found := strings.Cut(text, line); !found || strings.Contains(before, "#0") {
			t.Errorf("%q does not come before the stacks:\n%.2000s", line, text)
		}
	}
	checkLibrarysDeadlocks(t, cmd.Process.Pid, names)

	want.check(t, testprog.Gcore(t, pid), names)
	want.await(t, pid, names)
	_ = cmd.Process.Signal(syscall.SIGABRT)
	_ = cmd.Wait()
	cores, _ := filepath.Glob(cmd.Dir + "/core*")
	for _, core := range cores { // none if this kernel sends them elsewhere
		want.check(t, core, names)
	}
}

func checkLibrarysDeadlocks(t *testing.T, pid int, names map[int]string) {
	d, err := truestack.DumpProcess(pid, truestack.Options{})
	if err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(d.Threads, func(thread truestack.Thread) bool { return thread.Name == "pair_a" })
	if lock := d.Threads[i].WaitsFor; len(d.Deadlocks) != 6 || lock.Kind != "mutex" || lock.Name != "right" || names[lock.Owner] != "pair_b" {
		t.Errorf("the library gives %v and %+v", d.Deadlocks, lock)
	}
	if out := testprog.Run(t, "", testprog.BuildGo(t, "./examples/stacks"), strconv.Itoa(pid)); !strings.Contains(out, `waits for mutex "right"`) {
		t.Errorf("the example prints:\n%s", out)
	}
}

func TestDeadlocksInAStatic32BitProgram(t *testing.T) {
	pid, names := startNamed(t, exec.Command(compile(t, "i686-linux-gnu-gcc", "locks.c", "-static")))
	blameInC(24).await(t, pid, names)
}

// There the locks hold other IDs than ours.
func TestDeadlocksInAContainer(t *testing.T) {
	testprog.NeedRoot(t)
	cmd := exec.Command(compile(t, "gcc", "locks.c"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	pid, _ := startNamed(t, cmd)
	blameInC(40).await(t, pid, nil)
}

func TestDeadlocksInCxx(t *testing.T) {
	want := blame{
		map[string]string{
			"pair_a": "mutex bank::current by pair_b", "pair_b": "mutex bank::savings by pair_a", "main": "join by pair_a",
			"ring_a": "mutex bank::ledger by ring_b", "ring_b": "rwlock bank::rates by ring_c", "ring_c": "mutex bank::audit by ring_a",
		},
		[]string{"pair_a pair_b", "ring_a ring_b ring_c"},
	}
	cmd := exec.Command(compile(t, "g++", "locks.cc", "-std=c++20"))
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+strippedLibc(t))
	pid, names := startNamed(t, cmd)
	want.await(t, pid, names)
	want.check(t, testprog.Gcore(t, pid), names)
}

func TestRustsLockRecordsNoOwner(t *testing.T) {
	cmd := exec.Command(testprog.Compile(t, "rustc", "-O", testprog.Testdata("dump", "locks.rs")))
	pid, _ := startNamed(t, cmd)
	blame{waits: map[string]string{"prog": "futex locks::TOTAL not-recorded"}}.await(t, pid, nil)
}

func TestContentionIsNoDeadlock(t *testing.T) {
	cmd := exec.Command(compile(t, "gcc", "contend.c"))
	testprog.Await(t, cmd)
	dumps, owners := testprog.Scaled(200, 1000), 0
	for range dumps {
		owners += findings.Owners(t, cmd.Process.Pid)
	}
	t.Logf("%d dumps name %d owners of locks", dumps, owners)
	if owners < dumps/10 {
		t.Error("that is too little contention to prove anything")
	}
}
