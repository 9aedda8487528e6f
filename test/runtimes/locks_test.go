package runtimes_test

import (
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog/findings"

	"github.com/truestack-dev/truestack/internal/testprog"
)

var jstackWait = regexp.MustCompile(`"(\w+)":\n +waiting .*0x([0-9a-f]+), \(?a ([\w.$]+)\),\n +which is held by "(\w+)"`)

// jstackDeadlocks returns the cycles, and for each thread the address and class of its lock, and the owner.
func jstackDeadlocks(text string) (cycles []string, waits map[string]string) {
	waits = map[string]string{}
	for _, report := range strings.Split(text, "Found one Java-level deadlock")[1:] {
		var cycle []string
		for _, m := range jstackWait.FindAllStringSubmatch(report, -1) {
			cycle = append(cycle, m[1])
			waits[m[1]] = "0x" + strings.TrimLeft(m[2], "0") + " " + m[3] + " by " + m[4]
		}
		cycles = append(cycles, testprog.SpellCycle(cycle))
	}
	slices.Sort(cycles)
	return cycles, waits
}

func checkJavaDeadlocks(t *testing.T, java []string, withCore bool, flags ...string) {
	cmd := exec.Command(java[0], slices.Concat(java[1:], flags, []string{"Locks"})...)
	testprog.Await(t, cmd)
	pid := strconv.Itoa(cmd.Process.Pid)
	var cycles []string
	var want map[string]string
	testprog.WaitFor(t, "jstack's deadlocks", func() bool {
		text := testprog.Run(t, "", testprog.Beside(t, java[0], "jstack"), pid)
		cycles, want = jstackDeadlocks(text)
		return len(cycles) == 4 && strings.Contains(text, "waiting to re-lock in wait()") && strings.Contains(text, "(a java.util.concurrent.CountDownLatch")
	})
	sources := []string{pid}
	if withCore {
		sources = append(sources, testprog.Gcore(t, pid))
	}
	for _, source := range sources {
		d := testprog.Dump(t, source)
		waits, got := d.Waits(nil), map[string]string{}
		for _, thread := range d.Threads {
			if _, lock, _ := strings.Cut(waits[thread.Name], " "); want[thread.Name] != "" {
				got[thread.Name] = thread.WaitsFor.Address + " " + lock
			}
		}
		if len(want) != 10 || !maps.Equal(got, want) || !slices.Equal(d.Cycles(nil), cycles) {
			t.Errorf("%v %s has %q in %q\njstack has %q in %q", flags, source, d.Cycles(nil), got, cycles, want)
		}
		if waits["notified"] != "monitor Locks$Account by notifier" || waits["latch"] != "synchronizer java.util.concurrent.CountDownLatch$Sync not-recorded" {
			t.Errorf("%v %s has the waits %q", flags, source, waits)
		}
	}
}

func TestJVMLocks(t *testing.T) {
	eachJVM(t, func(t *testing.T, java []string) {
		t.Run("deadlocks equal jstack's", func(t *testing.T) {
			checkJavaDeadlocks(t, java, true)
			if !*testprog.Full {
				return
			}
			// JDK 17 has only one way to lock.
			for _, flag := range []string{"LockingMode=0", "LockingMode=1", "LockingMode=2", "+UseZGC", "+UseShenandoahGC", "+UseCompactObjectHeaders", "-UseCompressedOops"} {
				checkJavaDeadlocks(t, java, false, "-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UnlockExperimentalVMOptions", "-XX:"+flag)
			}
		})
		t.Run("contention is none", func(t *testing.T) { checkJavaContention(t, java) })
	})
}

func checkJavaContention(t *testing.T, java []string) {
	cmd := exec.Command(java[0], append(java[1:], "Locks", "contend")...)
	testprog.Await(t, cmd)
	dumps, owners := 0, 0
	for ; dumps < testprog.Scaled(10, 1000) || owners == 0 && dumps < 1000; dumps++ {
		owners += findings.Owners(t, cmd.Process.Pid)
	}
	t.Logf("%d dumps name %d owners of locks", dumps, owners)
	if owners == 0 {
		t.Error("that is too little contention to prove anything")
	}
}
