package runtimes_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// eachJVM passes a command that lacks only the name of a class in testdata/jvm.
func eachJVM(t *testing.T, test func(t *testing.T, java []string)) {
	testprog.Each(t, "TRUESTACK_TEST_JAVA", "java", func(t *testing.T, java string) { test(t, testprog.JVM(t, java)) })
}

func TestJVMHotChain(t *testing.T) {
	const chain = "start_thread;*;JavaMain;*;Chain.main;Chain.spin"
	eachJVM(t, func(t *testing.T, java []string) {
		r := testprog.Recording{Enough: func(f testprog.Folded) bool { return f.With("Chain.spin").Total() > 800 }}
		stacks := r.Spin(t, slices.Concat([]string{"sh", "-c", `"$@"`, "wrapper"}, java, []string{"Chain"})...)
		stacks.With("Chain.main").WantShare(t, chain+";Chain.outer;Chain.middle;Chain.inner;Chain.leaf", 0.9)
		if !strings.Contains(r.Stderr, "turning on DebugNonSafepoints") {
			t.Errorf("it says:\n%s", r.Stderr)
		}

		cmd := exec.Command(java[0], append(java[1:], "Chain", "600")...)
		testprog.Await(t, cmd)
		r.Attach(t, cmd.Process.Pid).With("JavaMain").WantShare(t, chain, 0.9)
		if !strings.Contains(r.Stderr, "approximate") {
			t.Errorf("on attaching it says:\n%s", r.Stderr)
		}
	})
}

func TestJVMRealWork(t *testing.T) {
	testprog.Each(t, "TRUESTACK_TEST_JAVA", "java", func(t *testing.T, java string) { checkRealWork(t, testprog.Javac(t, java, testprog.Scaled(1, 10))) })
}

func TestJVMDetours(t *testing.T) {
	tests := map[string]struct {
		args       []string
		chain      string
		exact, cut float64 // the least and the greatest share
	}{
		"C2 throws": {[]string{"-XX:-TieredCompilation", "Detours", "throw"}, "Detours.attempt", 0.995, 0.005},
		"C1 throws": {[]string{"-XX:TieredStopAtLevel=1", "Detours", "throw"}, "Detours.attempt", 0.995, 0.005},
		// On a loop's way into a safepoint its pc is in no register and on no stack: 1% of these samples.
		"safepoints": {[]string{"Detours", "safepoint"}, "Detours.count", 0.97, 0.03},
		// The frames that a trap is still filling in are marked as a guess: 5% of these.
		"traps": {[]string{"-XX:-OmitStackTraceInFastThrow", "Detours", "trap"}, "Detours.trap;*;Deoptimization::uncommon_trap", 0.9, 0.005},
	}
	eachJVM(t, func(t *testing.T, java []string) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				r := testprog.Recording{Flags: []string{"-F", "3999"}, Enough: func(f testprog.Folded) bool { return f.With("Detours.repeat").Total() > 4000 }}
				r.FirstTry = 2
				stacks := r.Spin(t, slices.Concat(java, test.args)...)
				stacks.WantSome(t, "Detours.repeat;"+test.chain)
				stacks.WantShare(t, "^", test.exact)
				stacks.With("Detours.repeat").Exact().WantShare(t, "start_thread;*;JavaMain;*;Detours.main;Detours.repeat", 1)
				if cut := stacks.With("[truncated*"); stacks.Share(cut) > test.cut {
					t.Errorf("%d of %d samples are cut:%v", cut.Total(), stacks.Total(), cut)
				}
			})
		}
	})
}

func TestJVMEveryInstruction(t *testing.T) {
	eachJVM(t, func(t *testing.T, java []string) {
		// Starting the new thread takes the first 100,000 steps, all in the JVM's own code.
		checkEveryInstruction(t, testprog.Scaled(330_000, 500_000), "[jvm]", 0.5, slices.Concat([]string{"--after", "1s", "--from", "Java_Mixed_begin", "--"}, java,
			// Stepped, the JVM's periodic threads would never rest, and take most of the steps.
			[]string{"-XX:-UsePerfData", "-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0", "-XX:AsyncDeflationInterval=0"},
			[]string{"-XX:+UseSerialGC", "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Mixed::interpreted", "Mixed", "2"})...)
	})
}

// verify has not seen the caller of the frame that it joins, and must not take a callee's return for that frame's.
func TestJVMJoinedInAFrameWhoseCalleeReturnsLikeIt(t *testing.T) {
	eachJVM(t, func(t *testing.T, java []string) {
		checkEveryInstruction(t, 3000, "[jvm]", 0.1, slices.Concat([]string{"--after", "1s", "--from", "JVM_FreeMemory", "--"}, java,
			[]string{"-Xint", "-XX:-UsePerfData", "-XX:+UseSerialGC", "Wakes"})...)
	})
}

func TestJVMDumpEqualsJstack(t *testing.T) {
	eachJVM(t, func(t *testing.T, java []string) {
		cmd := exec.Command(java[0], append(java[1:], "-Xbatch", "Blocked")...)
		testprog.Await(t, cmd)
		pid := strconv.Itoa(cmd.Process.Pid)
		listing := testprog.Run(t, "", testprog.Beside(t, java[0], "jstack"), pid)
		for name, target := range map[string]string{"live": pid, "core": testprog.Gcore(t, pid)} {
			t.Run(name, func(t *testing.T) {
				testprog.WantJavaTrace(t, testprog.Dump(t, "--view", "managed", target).Threads, listing)
			})
		}
		testprog.Fold(testprog.Dump(t, pid).Threads...).Want(t, 1, "Blocked.down;Java_Blocked_down;call_back;*;Blocked.up")
	})
}

func TestJVMRedefinedClasses(t *testing.T) {
	eachJVM(t, func(t *testing.T, java []string) {
		agent := filepath.Join(t.TempDir(), "agent.jar")
		manifest := testprog.WriteFile(t, "manifest", "Premain-Class: Redefine\nCan-Redefine-Classes: true\n")
		testprog.Run(t, "", testprog.Beside(t, java[0], "jar"), "--create", "--file", agent, "--manifest", manifest)
		r := testprog.Recording{Enough: func(f testprog.Folded) bool { return f.With("Redefine.viaPlum").Total() > 400 }}
		stacks := r.Spin(t, slices.Concat(java, []string{"-Xint", "-javaagent:" + agent, "Redefine"})...)
		stacks.WantNone(t, "Redefine.viaPear;Redefine$Plum.*", "Redefine.viaPlum;Redefine$Pear.*")
		stacks.WantSome(t, "Redefine.viaPear;Redefine$Pear.run", "Redefine.viaPlum;Redefine$Plum.run")
	})
}
